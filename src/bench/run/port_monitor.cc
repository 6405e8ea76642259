#include "bench/run/port_monitor.h"

#include <algorithm>

#include "session/examination.h"

namespace uctool {
namespace {

std::array<PortCounters, 2> joined(std::array<PortCounters, 2> ports, const std::array<Counters, 2>& totals) {
  for (size_t end = 0; end < 2; ++end) ports[end].insert(totals[end].begin(), totals[end].end());
  return ports;
}

}  // namespace

PortMonitor::PortMonitor(ThreadGroup& group, const std::array<Counters, 2>& totals)
    : trace{group.route(), path_counters(group.peer(), group.route().path.ends),
            path_placements(group.peer(), group.route().path.ends)},
      group_(group),
      row_end_(joined(trace.counters, totals)) {}

void PortMonitor::advance(const std::array<Counters, 2>& totals) {
  trace.counters = path_counters(group_.peer(), trace.route.path.ends);
  trace.carried = true;
  row_start_ = std::exchange(row_end_, joined(trace.counters, totals));
}

void PortMonitor::add_changes(Result& row, const BothEnds& before, const BothEnds& after) {
  for (size_t end = 0; end < 2; ++end) row.changes[end] = counter_changes(before[end], after[end]);
  row.loss_share = loss_share(before, after);
}

PortMonitor::BothEnds PortMonitor::sample(Duration timeout) const {
  const Time deadline = Clock::now() + timeout;
  const auto& [here, there] = trace.route.path.ends;
  for (const auto& member : group_.members())
    member->node.sampler.request(member->far_end.peer(), there.device,
                                 member == group_.members()[0] ? there.port : 0);
  BothEnds sums = {read_port_counters(here.device, here.port)};
  for (const auto& member : group_.members()) {
    const std::array<Counters, 2> part = member->node.sampler.await(deadline);
    for (size_t end = 0; end < 2; ++end) {
      for (const auto& [name, count] : part[end]) sums[end][name] += count;
    }
  }
  // A sample that missed the deadline makes a sum fall. Hold the sum; the changes go to a later interval.
  for (size_t end = 0; end < 2; ++end) {
    for (const auto& [name, count] : interval_start_[end]) sums[end][name] = std::max(sums[end][name], count);
  }
  return sums;
}

void PortMonitor::add_interval_changes(Result& row, std::optional<Duration> timeout) {
  const BothEnds now = timeout ? sample(*timeout) : row_end_;
  add_changes(row, std::exchange(interval_start_, now), now);
}

std::vector<CounterChange> PortMonitor::changes_here() const {
  const PathEnd& here = trace.route.path.ends[0];
  return counter_changes(trace.counters[0], read_port_counters(here.device, here.port));
}

void PortMonitor::explain(Result& row, Verify verify) const {
  const std::optional<double> link = trace.route.link_bits_per_s();
  if (!link || !row.link_share || !row.bandwidth || row.bandwidth->ops == 0) return;
  LinkUse use;
  use.link_bits_per_s = *link;
  use.bits_per_s = *row.link_share * *link;
  use.size = row.bandwidth->bytes / row.bandwidth->ops;
  use.in_flight = uint64_t{row.depth} * row.qps * row.threads;
  // A ping-pong carries the payload both ways, and a stream only one way.
  if (row.latency) use.round_trip_ns = row.latency->p50;
  use.mtu = trace.route.path.ends[0].mtu;
  use.ethernet = trace.route.path.ports[0].link_layer != LinkLayer::kInfiniBand;
  use.checking = verify == Verify::kAll;
  for (size_t end = 0; end < 2; ++end)
    use.ends[end] = {end == 0 ? "this host" : row.peer, trace.placements[end], group_.cpus()[end],
                     row.changes[end]};
  row.limit = find_limit(use);
}

}  // namespace uctool
