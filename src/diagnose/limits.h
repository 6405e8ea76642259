#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/counters.h"
#include "diagnose/placement.h"

// Why a bandwidth pass fell short of the link's rate.
namespace uctool {

/// One bandwidth pass, in one direction.
struct LinkUse {
  struct End {
    std::string name;  ///< For messages.
    Placement placement;
    std::vector<int> cpus;
    std::vector<CounterChange> changes;
  };

  double bits_per_s = 0;
  double link_bits_per_s = 0;
  uint64_t size = 0;       ///< The bytes of one operation.
  uint64_t in_flight = 0;  ///< Operations, over all queue pairs.
  std::optional<double> round_trip_ns;
  uint32_t mtu = 0;
  bool ethernet = false;
  bool checking = false;  ///< Whether every byte was checked while it was timed.
  std::array<End, 2> ends;
};

struct Limit {
  std::string name;  ///< One word; docs/doctor.md lists them.
  std::string text;  ///< Empty where the limit is no surprise.
};

/// A pass with this share of the link's rate has all that the link's headers leave.
inline constexpr double kFullShare = 0.93;

/// Empty at a full share, or if nothing that is known explains the rate.
std::optional<Limit> find_limit(const LinkUse& use);

}  // namespace uctool
