#include "fabric/run/live_rail.h"

#include <fmt/ranges.h>

#include "session/examination.h"
#include "transport/registry.h"

namespace uctool::fabric {
namespace {

constexpr size_t kMostFailuresKept = 1 << 16;

FlowFigures figures_of(const Result& result) {
  const Verdict verdict = result.verdict <= Verdict::kUnchecked     ? Verdict::kPass
                          : result.verdict == Verdict::kInterrupted ? Verdict::kError
                                                                    : result.verdict;
  return {result.bandwidth ? static_cast<float>(result.bandwidth->bytes_per_s()) : 0,
          result.latency ? static_cast<float>(result.latency->p50) : 0, verdict};
}

std::string shortfall(const FlowFigures& figures, const Limits& limits) {
  return limits.short_of_bandwidth(figures)
             ? fmt::format("{:.4g} Gb/s is below the limit from the median, {:.4g} Gb/s",
                           figures.bytes_per_s * 8e-9, limits.min_bytes_per_s * 8e-9)
             : fmt::format("the latency of {:.1f} ns is above the limit from the median, {:.1f} ns",
                           figures.latency_ns, limits.max_latency_ns);
}

/// What the flows of a wave moved, over a window that holds all of their bandwidth passes.
struct WaveTotal {
  uint64_t bytes = 0;
  Time start = Time::max();
  Time end = Time::min();

  /// The window is too long by the transit times of the request and the reply.
  void add(const FlowOutcome& outcome, Time asked, Time answered) {
    if (outcome.fault || !outcome.row || !outcome.row->bandwidth) return;
    const Duration most = answered - asked + std::chrono::hours(24);  // Bounds what a host reports.
    bytes += outcome.row->bandwidth->bytes;
    start = std::min(start, asked + std::clamp(outcome.started, -most, most));
    end = std::max(end, answered - std::clamp(outcome.ended, -most, most));
  }
};

/// `planned`, with what the source measured.
Result filled(const Result& planned, const FlowOutcome& outcome) {
  Result result = outcome.row.value_or(planned);
  result.test = planned.test;
  result.op = planned.op;
  result.size = planned.size;
  result.seed = planned.seed;
  result.qps = planned.qps;
  result.threads = planned.threads;
  if (outcome.fault) result.verdict = outcome.fault == Fault::kCorrupt ? Verdict::kCorrupt : Verdict::kError;
  return result;
}

}  // namespace

Row planned_row(const Plan& plan, const std::string& source) {
  Row row;
  row.source = source;
  row.result.test = plan.test;
  row.result.op = plan.job.ops[0];
  row.result.size = plan.sizes[0];
  row.result.seed = plan.job.seed;
  row.result.verdict = Verdict::kError;
  row.result.depth = plan.connect.depth;
  row.result.qps = plan.connect.qps;
  row.result.threads = plan.connect.threads;
  if (plan.job.latency) row.latency_size = plan.latency_size.value_or(plan.sizes[0]);
  return row;
}

LiveRail::LiveRail(const FabricPlan& plan, const PortOptions& port, size_t rails, Members& members,
                   const FabricHooks& hooks)
    : plan_(plan),
      members_(members),
      hooks_(hooks),
      rails_(rails),
      flow_(plan.flow),
      counters_before_(members.all().size()) {
  for (PortOptions& end : flow_.connect.route.path.ends)
    end = {port.device, port.port ? port.port : end.port};
  report_.rail = port.port ? fmt::format("{}:{}", port.device, *port.port) : port.device;
}

RailReport LiveRail::examine() {
  for (size_t host = 0; host < counters_before_.size(); ++host) {
    if (!members_.alive(host) || members_[host].facts->rdma.ports.empty()) continue;
    members_.pool().visit(host, [this](size_t visited, FarEnd& far_end) {
      counters_before_[visited] = read_counters(visited, far_end.peer());
    });
  }
  members_.pool().settle();
  start_ = Clock::now();
  report_.analysis = analyse_rail(*this, members_.all().size(), plan_.method);
  report_.transport = fmt::format("{}", fmt::join(transports_, ","));
  std::ranges::sort(wave_totals_);
  if (!wave_totals_.empty()) report_.total_bytes_per_s = wave_totals_[wave_totals_.size() / 2];
  collect_host_reports();
  return std::move(report_);
}

std::vector<FlowFigures> LiveRail::run(const FlowBatch& batch) {
  HostPool& pool = members_.pool();
  std::vector<FlowFigures> measured(batch.flows.size());
  WaveTotal total;
  const auto start = [&](size_t i) {
    run_flow(pool, batch.flows[i].source,
             [&, i, asked = Clock::now()](const std::optional<FlowOutcome>& outcome) {
               if (outcome) total.add(*outcome, asked, Clock::now());
               measured[i] = record(batch, batch.flows[i], outcome);
             });
  };
  // Flows that are to compete start together once connected, or after a quarter of the time-out.
  bool holding = loads(plan_.method.pattern);
  std::vector<size_t> held;
  for (size_t i = 0; i < batch.flows.size(); ++i) {
    flow_.connect.destination = members_.destination(batch.flows[i]);
    prepare_flow(pool, batch.flows[i].source, flow_, [&, i] { holding ? held.push_back(i) : start(i); });
  }
  show_progress(batch);
  if (holding) pool.settle(flow_.connect.timeout / 4);
  holding = false;
  std::for_each(held.begin(), held.end(), start);
  pool.settle();
  if (loads(plan_.method.pattern) && batch.round && total.end > total.start)
    wave_totals_.push_back(static_cast<double>(total.bytes) / seconds(total.end - total.start));
  return measured;
}

FlowFigures LiveRail::record(const FlowBatch& batch, Flow flow, const std::optional<FlowOutcome>& outcome) {
  if (!outcome) return {};
  const std::string& source = members_[flow.source].name;
  if (outcome->fault == Fault::kMisuse)
    throw Error(Fault::kMisuse, "from " + source + ": " + outcome->reason);
  Row row = planned_row(flow_, source);
  row.result = filled(row.result, *outcome);
  row.result.peer = members_[flow.target].name;
  row.round = batch.round;
  row.retest = !batch.round;
  row.reason = outcome->reason;
  row.rail = report_.rail;
  const FlowFigures figures = batch.limits.judge(figures_of(row.result));
  if (figures.verdict == Verdict::kSlow && row.result.verdict != Verdict::kSlow) {
    row.result.verdict = Verdict::kSlow;
    row.reason = shortfall(figures, batch.limits);
  }
  if (figures.failed() && report_.failures.size() < kMostFailuresKept) {
    if (figures.verdict == Verdict::kCorrupt) report_.failures.erase(flow);
    report_.failures.emplace(flow, row.reason);
  }
  if (outcome->row) transports_.insert(row.result.transport);
  hooks_.row(row);
  return figures;
}

void LiveRail::show_progress(const FlowBatch& batch) {
  rounds_begun_ = std::max(rounds_begun_, batch.round.value_or(0));
  const double done =
      (rounds_begun_ - (batch.round ? 1.0 : 0.0)) /
      static_cast<double>(count_rounds(plan_.method.pattern, members_.all().size(), plan_.method.partners));
  const double left = done == 0 ? 0 : seconds(Clock::now() - start_) * (1 - done) / done;
  hooks_.progress(report_.rail, {batch.round ? "measuring" : "retesting", done, to_duration(left)});
  if (batch.round && done != 0)
    hooks_.forecast(to_duration(seconds(Clock::now() - start_) / done * static_cast<double>(rails_)));
}

std::map<std::string, PortCounters> LiveRail::read_counters(size_t host, Peer& peer) const {
  const PortOptions& requested = flow_.connect.route.path.ends[0];
  std::map<std::string, PortCounters> counters;
  for (const PortFacts& port : members_[host].facts->rdma.ports) {
    if ((requested.device.empty() || requested.device == port.device) &&
        requested.port.value_or(port.port) == port.port)
      counters[port.name()] = peer_port_counters(peer, port.device, port.port);
  }
  return counters;
}

void LiveRail::collect_host_reports() {
  const auto without_rdma = [](const std::string& name) { return !find_transport(name).rdma(); };
  if (!transports_.empty() && std::all_of(transports_.begin(), transports_.end(), without_rdma)) return;
  for (const Suspect& suspect : report_.analysis.suspects) {
    if (suspect.extent == Extent::kFabric) continue;
    report_.host_reports[suspect.host];
    if (suspect.names_peer()) report_.host_reports[suspect.peer];
  }
  const PortOptions& requested = flow_.connect.route.path.ends[0];
  for (auto& [host, host_report] : report_.host_reports) {
    members_.pool().visit(host, [this, &requested, &report = host_report](size_t visited, FarEnd& far_end) {
      report.findings = examine_peer(far_end.peer(), {requested.device, requested.port.value_or(0)});
      std::erase_if(report.findings, [](const Finding& finding) { return finding.level < Verdict::kWarn; });
      for (const auto& [port, after] : read_counters(visited, far_end.peer())) {
        for (const CounterChange& change : counter_changes(counters_before_[visited][port], after))
          report.changes.push_back(change);
      }
    });
  }
  members_.pool().settle();
}

}  // namespace uctool::fabric
