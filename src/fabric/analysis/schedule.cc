#include "fabric/analysis/schedule.h"

#include <algorithm>

namespace uctool::fabric {
namespace {

Flow flow(size_t source, size_t target) { return {static_cast<Host>(source), static_cast<Host>(target)}; }

size_t circle_of(size_t hosts) { return hosts - 1 + hosts % 2; }

void add_round(std::vector<Wave>& waves, std::vector<Flow> flows) {
  const auto round = static_cast<uint32_t>(waves.size() / 2 + 1);
  waves.push_back({round, flows});
  for (Flow& back : flows) std::swap(back.source, back.target);
  waves.push_back({round, std::move(flows)});
}

/// The circle method of round-robin tournaments. On a circle of odd length, each round pairs the hosts whose
/// places have one sum. One host is left over, and meets the host off the circle if the count is even.
std::vector<Wave> tournament(size_t hosts, size_t rounds) {
  const size_t circle = circle_of(hosts);
  std::vector<Wave> waves;
  for (size_t round = 0; round < rounds; ++round) {
    const size_t sum = round * circle / rounds;  // Spread, so that a few partners are in different racks.
    std::vector<Flow> flows;
    for (size_t host = 0; host < circle; ++host) {
      const size_t partner = (sum + circle - host) % circle;
      if (host < partner) flows.push_back(flow(host, partner));
      if (host == partner && circle < hosts) flows.push_back(flow(host, circle));
    }
    add_round(waves, std::move(flows));
  }
  return waves;
}

std::vector<Wave> bisection(size_t hosts, size_t rounds) {
  const size_t first = hosts / 2;
  const size_t second = hosts - first;
  std::vector<Wave> waves;
  for (size_t round = 0; round < rounds; ++round) {
    std::vector<Flow> flows;
    for (size_t host = 0; host < first; ++host)
      flows.push_back(flow(host, first + (host + round * second / rounds) % second));
    add_round(waves, std::move(flows));
  }
  return waves;
}

std::vector<Wave> incast(size_t hosts, size_t partners) {
  const size_t senders = std::min(partners, hosts - 1);
  std::vector<Wave> waves;
  for (size_t target = 0; target < hosts; ++target) {
    Wave& wave = waves.emplace_back(Wave{static_cast<uint32_t>(target + 1), {}});
    for (size_t sender = 0; sender < senders; ++sender)
      wave.flows.push_back(flow((target + 1 + sender * (hosts - 1) / senders) % hosts, target));
  }
  return waves;
}

}  // namespace

size_t count_rounds(Pattern pattern, size_t hosts, size_t partners) {
  switch (pattern) {
    case Pattern::kQuick: return std::min(partners, circle_of(hosts));
    case Pattern::kBisection: return std::min(partners, hosts - hosts / 2);
    case Pattern::kIncast: return hosts;
    case Pattern::kAll: break;
  }
  return circle_of(hosts);
}

std::vector<Wave> schedule(Pattern pattern, size_t hosts, size_t partners) {
  if (pattern == Pattern::kIncast) return incast(hosts, partners);
  const size_t rounds = count_rounds(pattern, hosts, partners);
  return pattern == Pattern::kBisection ? bisection(hosts, rounds) : tournament(hosts, rounds);
}

}  // namespace uctool::fabric
