#include "cli/output/context.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/timing/ticks.h"
#include "results/sink.h"
#include "transport/registry.h"

namespace uctool {
namespace {

using Ordered = nlohmann::ordered_json;

constexpr std::array kEndNames = {"local", "remote"};

Ordered describe_end(const ThreadGroup& group, size_t end) {
  const Route& route = group.route();
  Ordered facts = describe_host(route.hosts[end]);
  facts["cpus"] = group.cpus()[end];
  facts["device"] = nullptr;
  if (!route.transport->rdma()) return facts;
  const PortFacts& port = route.path.ports[end];
  const PathEnd& path = route.path.ends[end];
  // With rdma_cm these are null, since it chooses the path's attributes itself.
  const auto if_ours = [&](uint32_t value) { return path.rdma_cm ? Ordered() : Ordered(value); };
  facts["device"] = {{"name", port.device},
                     {"port", port.port},
                     {"summary", port.summary()},
                     {"firmware", port.firmware},
                     {"bits_per_s", port.bits_per_s > 0 ? Ordered(port.bits_per_s) : Ordered()},
                     {"mtu", if_ours(path.mtu)},
                     {"gid_index", path.global ? if_ours(path.gid_index) : Ordered()},
                     {"pkey_index", if_ours(path.pkey_index)},
                     {"sl", if_ours(path.sl)},
                     {"tclass", path.traffic_class}};
  return facts;
}

Ordered describe_placement(const Placement& placement) {
  return {{"numa_node", placement.numa_node >= 0 ? Ordered(placement.numa_node) : Ordered()},
          {"local_cpus", text_or_null(placement.local_cpus)},
          {"pcie", text_or_null(placement.pcie)}};
}

}  // namespace

Ordered describe_finding(const std::string& host, const Finding& finding) {
  return {{name(field::kHost), text_or_null(host)},
          {name(field::kDevice), text_or_null(finding.device)},
          {name(field::kPort), finding.port != 0 ? Ordered(finding.port) : Ordered()},
          {name(field::kCheck), finding.check},
          {name(field::kStatus), finding.status()},
          {name(field::kFound), finding.found},
          {name(field::kAdvice), text_or_null(finding.advice)}};
}

Ordered trace_context(const RunTrace& trace) {
  Ordered context;
  for (size_t end = 0; end < 2; ++end) {
    context["placement"][kEndNames.at(end)] = describe_placement(trace.placements[end]);
    context["stuck_counters"][kEndNames.at(end)] = stuck_counters(trace.counters[end]);
  }
  return context;
}

void add_counter_changes(const Result& row, Ordered& list) {
  for (size_t end = 0; end < 2; ++end) {
    for (const CounterChange& change : row.changes[end]) {
      list.push_back({{"op", row.op},
                      {"size_bytes", row.size ? Ordered(*row.size) : Ordered()},
                      {"end", kEndNames.at(end)},
                      {"counter", change.name},
                      {"rise", change.rise},
                      {"at_least", change.at_least},
                      {"meaning", about(change.trouble).name}});
    }
  }
}

Ordered describe_diagnosis(const Diagnosis& diagnosis) {
  Ordered others = Ordered::array();
  for (const Clue& clue : diagnosis.others) others.push_back(describe_finding(clue.where, clue.finding));
  const std::optional<Clue>& cause = diagnosis.cause;
  return {{"cause", cause ? describe_finding(cause->where, cause->finding) : Ordered()}, {"others", others}};
}

Ordered describe_host(const HostFacts& host) {
  return {{"hostname", host.hostname}, {"kernel", host.kernel}, {"version", host.version}};
}

Ordered describe_run(const Job& job, const std::string& command) {
  return {{"version", version()},
          {"command", command},
          {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
          {"seed", job.seed},
          {"verify", kVerifyNames.at(static_cast<size_t>(job.verify))}};
}

Ordered run_context(const Plan& plan, const ThreadGroup& group, const std::string& command) {
  const Route& route = group.route();
  Ordered context = describe_run(plan.job, command);
  context.update({{"tl", route.transport->name},
                  {"local", describe_end(group, 0)},
                  {"remote", describe_end(group, 1)},
                  {"settings", route.transport->settings_in_force(plan.connect.route.settings)},
                  {"latency_sample_ns", std::round(nanoseconds_per_reading() * 10) / 10},
                  {"notes", group.notes()}});
  return context;
}

std::vector<std::string> run_heading(const Plan& plan, const ThreadGroup& group) {
  const Route& route = group.route();
  const auto end = [&](size_t which) {
    return fmt::format("{} ({}{}CPU {})", route.hosts[which].hostname, route.device(which),
                       route.transport->rdma() ? ", " : "", fmt::join(group.cpus()[which], ","));
  };
  std::vector<std::string> lines = {
      fmt::format("{} on {}: {} {} {}, seed {}", plan.test, route.transport->name, end(0),
                  plan.bidirectional ? "to and from" : "to", end(1), plan.job.seed)};
  if (route.transport->rdma())
    lines.push_back(route.path.ports[0].summary() + "; path " + route.path.summary);
  return lines;
}

}  // namespace uctool
