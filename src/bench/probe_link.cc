#include "bench/probe_link.h"

#include <algorithm>

#include "session/examination.h"

namespace uctool {
namespace {

std::array<PortCounters, 2> joined(std::array<PortCounters, 2> ports, const std::array<Counters, 2>& totals) {
  for (size_t end = 0; end < 2; ++end) ports[end].insert(totals[end].begin(), totals[end].end());
  return ports;
}

}  // namespace

LinkProbe::LinkProbe(Crew& crew, const std::array<Counters, 2>& totals)
    : trace{crew.route(), path_counters(crew.peer(), crew.route().path.ends),
            path_placements(crew.peer(), crew.route().path.ends)},
      crew_(crew),
      row_end_(joined(trace.counters, totals)) {}

void LinkProbe::advance(const std::array<Counters, 2>& totals) {
  trace.counters = path_counters(crew_.peer(), trace.route.path.ends);
  trace.carried = true;
  row_start_ = std::exchange(row_end_, joined(trace.counters, totals));
}

void LinkProbe::add_changes(Result& row, const Reading& before, const Reading& after) {
  for (size_t end = 0; end < 2; ++end) row.changes[end] = counter_changes(before[end], after[end]);
  row.loss_share = loss_share(before, after);
}

LinkProbe::Reading LinkProbe::sample(Duration patience) const {
  const Time deadline = Clock::now() + patience;
  const auto& [here, there] = trace.route.path.ends;
  for (const auto& member : crew_.members())
    member->station.sampler.request(member->far_end.peer(), there.device,
                                    member == crew_.members()[0] ? there.port : 0);
  Reading sums = {read_port_counters(here.device, here.port)};
  for (const auto& member : crew_.members()) {
    const std::array<Counters, 2> part = member->station.sampler.await(deadline);
    for (size_t end = 0; end < 2; ++end) {
      for (const auto& [name, count] : part[end]) sums[end][name] += count;
    }
  }
  // What has not answered in time looks as if it had counted down. Its changes go to a later interval.
  for (size_t end = 0; end < 2; ++end) {
    for (const auto& [name, count] : interval_start_[end]) sums[end][name] = std::max(sums[end][name], count);
  }
  return sums;
}

void LinkProbe::add_interval_changes(Result& row, std::optional<Duration> patience) {
  const Reading now = patience ? sample(*patience) : row_end_;
  add_changes(row, std::exchange(interval_start_, now), now);
}

std::vector<CounterChange> LinkProbe::changes_here() const {
  const PathEnd& here = trace.route.path.ends[0];
  return counter_changes(trace.counters[0], read_port_counters(here.device, here.port));
}

void LinkProbe::explain(Result& row, Verify verify) const {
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
    use.ends[end] = {end == 0 ? "this host" : row.peer, trace.placements[end], crew_.cpus()[end],
                     row.changes[end]};
  row.limit = find_limit(use);
}

}  // namespace uctool
