#include "bench/run/runner.h"

#include <algorithm>

#include "base/random.h"
#include "bench/run/port_monitor.h"
#include "bench/timing/ticks.h"

namespace uctool {
namespace {

/// Unless the user sets the depth, no more than this is in flight. It is several times what the fastest
/// link holds, and checking needs buffers for twice as much.
constexpr uint64_t kBytesInFlight = 16 << 20;
static_assert(kBytesInFlight < Session::kBytesWithoutHeartbeat, "a timed pass would start threads");
/// The same limit where CPUs do the copying: about what a socket holds. More would only push the buffers out
/// of cache.
constexpr uint64_t kBytesInFlightWithoutNic = 4 << 20;

Job job_for(const Plan& plan, const Route& route, uint64_t size) {
  Job job = plan.job;
  job.size = size;
  job.intervals = plan.interval.has_value();
  const uint64_t in_flight = route.transport->rdma() ? kBytesInFlight : kBytesInFlightWithoutNic;
  const uint64_t fit = in_flight / (std::max<uint64_t>(size, 1) * plan.connect.qps);
  job.depth = plan.depth_given ? plan.connect.depth
                               : static_cast<uint32_t>(std::clamp<uint64_t>(fit, 1, plan.connect.depth));
  return job;
}

Thresholds absolute_thresholds(const Plan& plan, const Route& route) {
  Thresholds thresholds = plan.thresholds;
  if (!thresholds.min_link_share) return thresholds;
  const std::optional<double> rate = route.link_bits_per_s();
  if (!rate) {
    throw Error(Fault::kMisuse,
                "--min-bw cannot be a percentage: the link rate of " + std::string(route.transport->name) +
                    " is not known here",
                "give a rate, such as 90Gb/s");
  }
  thresholds.min_bytes_per_s = *thresholds.min_link_share * *rate / 8 * (plan.bidirectional ? 2 : 1);
  return thresholds;
}

/// Fills `parts`, one for each thread, even if it throws.
void measure(ThreadGroup& group, const Plan& plan, const Job& whole, std::vector<Measurement>& parts) {
  group.run([&](size_t thread, ThreadGroup::Member& member) {
    Job job = whole;
    job.seed = derive(derive(whole.seed, whole.size), 2 * thread);
    if (whole.count) job.count = share(*whole.count, thread, parts.size());
    Job reverse = job;
    reverse.seed = derive(derive(whole.seed, whole.size), 2 * thread + 1);
    reverse.latency = false;
    run_job({member.node, member.far_end.peer(), job, parts[thread],
             [&](bool more) { return group.barrier(member, more); }},
            plan.bidirectional ? &reverse : nullptr);
  });
}

Latency latency_of(const Histogram& round_trips, bool halve) {
  const double scale = nanoseconds_per_tick() / (halve ? 2 : 1);
  const auto scaled = [scale](uint64_t value) { return static_cast<double>(value) * scale; };
  return {halve,
          round_trips.count(),
          scaled(round_trips.min()),
          scaled(round_trips.percentile(0.5)),
          scaled(round_trips.percentile(0.99)),
          scaled(round_trips.percentile(0.999)),
          scaled(round_trips.max()),
          round_trips.mean() * scale};
}

/// The total of all kinds, for the last row of a mix.
OpCounts sum_of(const std::vector<OpCounts>& op_counts) {
  OpCounts total{"all", std::nullopt, std::nullopt};
  for (const OpCounts& counts : op_counts) total.add(counts);
  return total;
}

Result row_for(const Plan& plan, const Route& route, const Job& job, const Measurement& measured,
               const OpCounts& counts) {
  Result row;
  row.test = plan.test;
  row.op = counts.op;
  row.layout = counts.layout;
  row.transport = route.transport->name;
  row.device = route.device(0);
  row.peer = plan.connect.destination.host.empty() ? route.hosts[1].hostname : plan.connect.destination.host;
  if (!measured.op_counts.empty()) row.native = counts.native;
  row.size = counts.size;
  if (measured.seconds) row.bandwidth = {counts.ops, counts.bytes, *measured.seconds};
  if (measured.latency.count() != 0) row.latency = latency_of(measured.latency, measured.ping_pong);
  if (job.verify != Verify::kOff) {
    row.verified_bytes = counts.verified_bytes;
    if (counts.timed_ops != 0)
      row.checked_share = static_cast<double>(counts.checked_ops) / static_cast<double>(counts.timed_ops);
    row.errors = 0;
  }
  row.ended = measured.ended;
  row.seed = job.seed;
  row.verdict = job.verify == Verify::kOff ? Verdict::kUnchecked : Verdict::kPass;
  row.depth = job.depth;
  row.working_set = job.working_set;
  row.qps = plan.connect.qps;
  row.threads = plan.connect.threads;
  row.bidirectional = plan.bidirectional;
  row.memory = {plan.connect.memory[0].name(), plan.connect.memory[1].name()};
  return row;
}

/// What is known of a row before it has been measured.
OpCounts planned_counts(const Job& job) {
  return job.workload == Workload::kMix ? sum_of({}) : OpCounts{job.ops[0], job.layout, job.size};
}

Result failed_row(const Plan& plan, const Route& route, const Job& job, const Measurement& measured,
                  Fault fault) {
  const OpCounts counts = measured.op_counts.empty()       ? planned_counts(job)
                          : job.workload == Workload::kMix ? sum_of(measured.op_counts)
                                                           : measured.op_counts[0];
  Result row = row_for(plan, route, job, measured, counts);
  row.verdict = fault == Fault::kCorrupt       ? Verdict::kCorrupt
                : fault == Fault::kInterrupted ? Verdict::kInterrupted
                                               : Verdict::kError;
  row.errors = fault == Fault::kCorrupt ? std::optional<uint64_t>(1) : std::nullopt;
  return row;
}

/// What both ends' counters have risen by.
Counters rise(const std::array<Counters, 2>& before, const std::array<Counters, 2>& after) {
  Counters sums;
  for (size_t end = 0; end < 2; ++end) {
    for (const auto& [name, count] : after[end]) sums[name] += count;
    for (const auto& [name, count] : before[end]) sums[name] -= count;
  }
  return sums;
}

void add_counted(const Counters& counted, const TransportInfo& transport, Result& row) {
  for (const auto& [name, count] : counted) {
    if (name == kOverlapsCounter) row.shared = count != 0;
    if (name == transport.retransmissions) row.retransmissions = count;
    if (name == kStagedBytesCounter) row.staged = count != 0;
    if (!name.starts_with(kRegisteredByCounter) || count == 0) continue;
    row.reg_method += (row.reg_method.empty() ? "" : "+") + name.substr(kRegisteredByCounter.size());
  }
}

Measurement merged(const std::vector<Measurement>& parts) {
  Measurement all;
  for (const Measurement& part : parts) all.merge(part);
  if (std::ranges::any_of(parts, [](const Measurement& part) { return !part.seconds; })) all.seconds.reset();
  return all;
}

/// Takes a connected ThreadGroup through the sizes.
class Runner {
 public:
  Runner(const Plan& plan, const RunHooks& hooks, ThreadGroup& group)
      : plan_(plan),
        hooks_(hooks),
        group_(group),
        thresholds_(absolute_thresholds(plan, group.route())),
        totals_(group.counters()),
        ports_(group, totals_) {
    if (thresholds_.max_loss_share && !ports_.counts_loss()) {
      throw Error(Fault::kMisuse, "--max-loss cannot be obeyed: " +
                                      std::string(group.route().transport->name) + " counts no packets here");
    }
    trace();
  }

  void run(const Job& job) {
    std::vector<Measurement> parts(plan_.connect.threads);
    ports_.start_intervals();
    running_ = true;
    Monitor monitor(group_.meters(), plan_.interval, monitor_hooks(job));
    Counters counted;
    try {
      measure(group_, plan_, job, parts);
      monitor.stop();
      const std::array<Counters, 2> before = std::exchange(totals_, group_.counters());
      counted = rise(before, totals_);
      ports_.advance(totals_);
    } catch (const Error& error) {
      monitor.stop();
      report_failure(job, merged(parts), error.fault);
      throw;
    }
    running_ = false;
    const std::optional<double> worst_interval = monitor.finish();
    if (hooks_.counted) hooks_.counted(totals_);
    trace();
    Measurement measured = merged(parts);
    const bool mix = job.workload == Workload::kMix;
    if (mix) measured.op_counts.push_back(sum_of(measured.op_counts));
    for (const OpCounts& counts : measured.op_counts) {
      if (mix && counts.ops == 0) continue;  // A kind that was never drawn gets no row.
      Result row = row_for(plan_, group_.route(), job, measured, counts);
      add_share(row);
      const bool total = &counts == &measured.op_counts.back();
      if (total) {
        add_counted(counted, *group_.route().transport, row);
        row.worst_bytes_per_s = worst_interval;
        row.gaps = measured.gaps;
        ports_.add_changes(row);
        ports_.explain(row, job.verify);
      }
      emit(row, total ? thresholds_ : Thresholds{});
    }
  }

 private:
  void trace() const {
    if (hooks_.traced) hooks_.traced(ports_.trace);
  }

  void report_failure(const Job& job, const Measurement& measured, Fault fault) {
    ports_.trace.carried |=
        measured.latency.count() != 0 ||
        std::ranges::any_of(group_.meters(), [](const Meter* meter) { return meter->current().ops != 0; });
    trace();
    Result row = failed_row(plan_, group_.route(), job, measured, fault);
    row.changes[0] = ports_.changes_here();
    hooks_.row(row, "");
  }

  void add_share(Result& row) const {
    const std::optional<double> rate = group_.route().link_bits_per_s();
    if (rate && row.bandwidth)
      row.link_share = row.bandwidth->bytes_per_s() * 8 / (*rate * (row.bidirectional ? 2 : 1));
  }

  void emit(Result row, const Thresholds& thresholds) const {
    const std::string unstable = thresholds.instability(row);
    const std::string slow = thresholds.shortfall(row);
    if (!slow.empty()) row.verdict = Verdict::kSlow;
    if (!unstable.empty()) row.verdict = Verdict::kUnstable;
    hooks_.row(row, unstable + (unstable.empty() || slow.empty() ? "" : "; ") + slow);
  }

  Monitor::Hooks monitor_hooks(const Job& job) {
    Monitor::Hooks hooks;
    if (hooks_.progress)
      hooks.progress = [this, &job](const Progress& progress) { hooks_.progress(job.size, progress); };
    hooks.failed = [this] { group_.cancel(); };
    hooks.interval = [this, &job](uint64_t number, const Bandwidth& part, bool whole) {
      Job unchecked = job;  // The checks speak for the whole pass, in its own row.
      unchecked.verify = Verify::kOff;
      Result row = row_for(plan_, group_.route(), unchecked, {}, planned_counts(job));
      row.interval = number;
      row.bandwidth = part;
      row.bidirectional = false;
      add_share(row);
      const Duration timeout = std::min<Duration>(*plan_.interval / 2, std::chrono::milliseconds(250));
      ports_.add_interval_changes(row, running_ ? std::optional(timeout) : std::nullopt);
      emit(row, whole && !plan_.bidirectional ? thresholds_ : Thresholds{});
    };
    return hooks;
  }

  const Plan& plan_;
  const RunHooks& hooks_;
  ThreadGroup& group_;
  Thresholds thresholds_;
  std::array<Counters, 2> totals_;
  PortMonitor ports_;
  bool running_ = false;
};

/// Tells RunHooks::forecast how long the run will take.
class Forecaster {
 public:
  Forecaster(const Plan& plan, const RunHooks& hooks, ThreadGroup& group)
      : hooks_(hooks), node_(group.members()[0]->node) {
    const Job& job = plan.job;
    const size_t latency_passes = !job.latency ? 0 : plan.latency_size ? 1 : plan.sizes.size();
    passes_ = static_cast<double>(latency_passes + (job.bandwidth ? plan.sizes.size() : 0));
    if (hooks.forecast && job.duration) hooks.forecast(to_duration(passes_ * seconds(*job.duration)));
    node_.session.on_service.emplace_back([this] { look(); });
  }
  Forecaster(const Forecaster&) = delete;
  Forecaster& operator=(const Forecaster&) = delete;
  ~Forecaster() { node_.session.on_service.pop_back(); }

 private:
  void look() {
    const Time now = node_.session.now();
    if (!hooks_.forecast || now - looked_ < std::chrono::seconds(1)) return;
    const Meter::Snapshot pass = node_.meter.current();
    if (pass.kind < Meter::kLatency || pass.ops == 0) return;
    looked_ = now;
    const Progress progress = Progress::of(pass, now);
    const double so_far = static_cast<double>(node_.meter.passes_with_figures() - passes_before_);
    hooks_.forecast(to_duration(seconds(now - start_ + progress.left) / so_far * passes_));
  }

  const RunHooks& hooks_;
  Node& node_;
  double passes_;
  uint64_t passes_before_ = node_.meter.passes_with_figures();
  Time start_ = Clock::now();
  Time looked_ = start_;
};

}  // namespace

void run_plan(const Plan& plan, const RunHooks& hooks) {
  ThreadGroup group(plan.connect);
  run_plan(plan, hooks, group);
}

void run_plan(const Plan& plan, const RunHooks& hooks, ThreadGroup& group) {
  Runner runner(plan, hooks, group);
  if (hooks.started) hooks.started(group);
  const Forecaster forecaster(plan, hooks, group);
  if (plan.latency_size) {
    Job job = job_for(plan, group.route(), *plan.latency_size);
    job.bandwidth = false;
    runner.run(job);
  }
  for (const uint64_t size : plan.sizes) {
    Job job = job_for(plan, group.route(), size);
    job.latency &= !plan.latency_size;
    runner.run(job);
  }
}

}  // namespace uctool
