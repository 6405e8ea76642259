#include "probe/stages.h"

#include <fmt/core.h>

#include <algorithm>

namespace uctool {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLarge = 64 << 10;

Plan plan_for(Stage stage, const ConnectPlan& connect, const Route& route) {
  Plan plan;
  plan.test = "put";
  plan.connect = connect;
  plan.job.ops = {"put"};
  plan.job.latency = false;
  plan.job.seed = random_word();
  if (stage == Stage::kLoad) {
    plan.sizes = {kLarge};
    plan.job.duration = 500ms;
    return plan;
  }
  // Twice the MTU makes a full packet whatever headers the transport adds.
  plan.sizes = {stage == Stage::kOneByte ? 1 : route.transport->rdma() ? 2 * route.path.ends[0].mtu : kLarge};
  plan.job.count = 1;
  plan.job.warmup = 0;
  plan.job.verify = Verify::kAll;
  plan.bidirectional = true;
  return plan;
}

/// A packet that has not come in this long will not come, and there may be several tries to wait for.
Duration packet_timeout(Duration timeout) { return std::min(timeout, std::max<Duration>(timeout / 3, 3s)); }

}  // namespace

Attempt attempt(const ConnectPlan& plan, Stage last) {
  Attempt outcome;
  try {
    ThreadGroup group(plan);
    for (const Stage stage : {Stage::kOneByte, Stage::kFullPackets, Stage::kLoad}) {
      if (stage > last) break;
      outcome.reached = stage;
      group.peer().session().set_timeout(stage == Stage::kLoad ? plan.timeout : packet_timeout(plan.timeout));
      RunHooks hooks;
      hooks.row = [&](const Result& row, const std::string&) {
        if (stage == Stage::kLoad) outcome.load = row;
      };
      run_plan(plan_for(stage, plan, group.route()), hooks, group);
    }
  } catch (const Error& error) {
    if (error.fault == Fault::kMisuse || error.fault == Fault::kInterrupted) throw;
    outcome.error = error;
  }
  return outcome;
}

PathOptions pinned(PathOptions requested, const Route& route) {
  for (size_t end = 0; end < 2; ++end)
    requested.ends[end] = {route.path.ports[end].device, route.path.ports[end].port};
  return requested;
}

std::vector<AlternatePath> alternate_paths(const PathOptions& requested, const Route& route) {
  // Enough for v1 and v2 of an IPv4, an IPv6 and a link-local address.
  constexpr size_t kMostGidPairs = 6;
  std::vector<AlternatePath> found;
  if (!route.transport->rdma()) return found;
  if (requested.traffic_class.value_or(0) != 0 || requested.sl.value_or(0) != 0) {
    PathOptions plain = pinned(requested, route);
    plain.traffic_class = plain.sl = std::nullopt;
    found.push_back({plain,
                     "it works without --tclass and --sl, so the network drops that class; see the switches' "
                     "QoS settings"});
  }
  const auto& [here, there] = route.path.ends;
  if (!here.global || here.rdma_cm) return found;
  auto pairs = gid_pairs(route.path.ports[0], route.path.ports[1]);
  pairs.resize(std::min(pairs.size(), kMostGidPairs));
  for (const auto& [from, to] : pairs) {
    if (from.index == here.gid_index && to.index == there.gid_index) continue;
    PathOptions other = pinned(requested, route);
    other.gid_index = from.index;
    other.peer_gid_index = to.index;
    found.push_back({other, fmt::format("GID {} {} to GID {} {} works: use -x {}{}", from.index, from.text(),
                                        to.index, to.text(), from.index,
                                        from.index == to.index ? "" : fmt::format(",{}", to.index))});
  }
  return found;
}

}  // namespace uctool
