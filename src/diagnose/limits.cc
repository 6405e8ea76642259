#include "diagnose/limits.h"

#include <fmt/core.h>

#include <algorithm>

namespace uctool {
namespace {

// Each by_*() tries one explanation. A ceiling explains a rate only if the rate comes near it.

std::optional<Limit> by_pcie(const LinkUse& use) {
  constexpr double kBest = 0.9;  // What packet headers leave of a PCIe link, at best and at worst.
  constexpr double kWorst = 0.7;
  for (const LinkUse::End& end : use.ends) {
    const double raw = end.placement.pcie_bits_per_s;
    if (raw > 0 && raw * kBest < use.link_bits_per_s * kFullShare && use.bits_per_s >= raw * kWorst &&
        use.bits_per_s <= raw) {
      return Limit{"pcie", fmt::format("PCIe at {}, {}, carries {:.3g} Gb/s before its own headers", end.name,
                                       end.placement.pcie, raw / 1e9)};
    }
  }
  return std::nullopt;
}

std::optional<Limit> by_mtu(const LinkUse& use) {
  const double headers = use.ethernet ? 82 : 26;  // RoCE v2 over IPv4, with the gap between frames.
  const double share = use.mtu / (use.mtu + headers);
  if (use.mtu >= 4096 || use.size <= use.mtu || use.bits_per_s < use.link_bits_per_s * share * kFullShare)
    return std::nullopt;
  return Limit{"mtu", fmt::format("at MTU {}, headers leave {:.0f}% of the link; 4096 leaves {:.0f}%",
                                  use.mtu, 100 * share, 100 * 4096 / (4096 + headers))};
}

std::optional<Limit> by_size(const LinkUse& use) {
  if (use.size < 2048) return Limit{"size", ""};
  return std::nullopt;
}

std::optional<Limit> by_depth(const LinkUse& use) {
  constexpr double kShortestRoundTripNs = 1500;
  const double bits = 8 * static_cast<double>(use.size) * static_cast<double>(use.in_flight);
  const double ceiling = bits / use.round_trip_ns.value_or(kShortestRoundTripNs) * 1e9;
  // One operation at a time leaves the link idle while each is acknowledged, however large it is.
  const bool short_of_link =
      ceiling < use.link_bits_per_s && (!use.round_trip_ns || use.bits_per_s >= ceiling / 2);
  if (!short_of_link && !(use.in_flight == 1 && !use.round_trip_ns && use.size <= 1 << 20))
    return std::nullopt;
  return Limit{"depth",
               fmt::format("{} bytes in flight do not fill the link for a round trip; raise -t or -q",
                           use.size * use.in_flight)};
}

std::optional<Limit> by_counters(const LinkUse& use, bool congestion) {
  for (const LinkUse::End& end : use.ends) {
    for (const CounterChange& change : end.changes) {
      if ((change.trouble == Trouble::kCongestion) != congestion) continue;
      const TroubleInfo& trouble = about(change.trouble);
      return Limit{congestion ? "congestion" : "loss",
                   fmt::format("{} at {}; {}", trouble.name, end.name, trouble.advice)};
    }
  }
  return std::nullopt;
}

std::optional<Limit> by_loss(const LinkUse& use) { return by_counters(use, false); }
std::optional<Limit> by_congestion(const LinkUse& use) { return by_counters(use, true); }

std::optional<Limit> by_checking(const LinkUse& use) {
  if (use.checking) return Limit{"checking", ""};
  return std::nullopt;
}

std::optional<Limit> by_numa(const LinkUse& use) {
  for (const LinkUse::End& end : use.ends) {
    const Placement& placement = end.placement;
    const auto far =
        std::find_if(end.cpus.begin(), end.cpus.end(), [&](int cpu) { return placement.near(cpu) == false; });
    if (far == end.cpus.end()) continue;
    return Limit{
        "numa",
        fmt::format("CPU {} at {} is far from the device, which is on NUMA node {}; give --cpu one of {}",
                    *far, end.name, placement.numa_node, placement.local_cpus)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Limit> find_limit(const LinkUse& use) {
  if (use.bits_per_s >= use.link_bits_per_s * kFullShare) return std::nullopt;
  // The firmest evidence first. Congestion is last: a sender waits for credit whatever else is slow.
  for (const auto explain :
       {by_pcie, by_mtu, by_size, by_loss, by_checking, by_depth, by_numa, by_congestion}) {
    if (std::optional<Limit> limit = explain(use)) return limit;
  }
  return std::nullopt;
}

}  // namespace uctool
