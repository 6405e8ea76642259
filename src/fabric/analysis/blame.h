#pragma once

#include <vector>

#include "fabric/analysis/evidence.h"

namespace uctool::fabric {

/// Which flows a suspect is blamed for.
enum class Extent : uint8_t {
  kHost,
  kSend,     ///< What the host sends.
  kReceive,  ///< What it receives.
  kPair,     ///< Both ways between the host and its peer.
  kFlow,     ///< From the host to its peer.
  kFabric,   ///< No host in particular.
};
inline constexpr std::array<std::string_view, 6> kExtentNames = {"host", "send", "receive",
                                                                 "pair", "flow", "fabric"};

struct Suspect {
  Extent extent = Extent::kHost;
  Host host = 0;
  Host peer = 0;
  std::vector<size_t> cells;  ///< The bad flows that it explains, in Evidence::cells; the gravest first.
  size_t out_of = 0;          ///< The measured flows in its extent.

  bool names_peer() const { return extent == Extent::kPair || extent == Extent::kFlow; }
};

/// Explains every bad flow between living hosts, with few suspects. A host is suspect if it fails with two
/// partners, or is slow with most of its partners in one direction. The rest is blamed on pairs.
std::vector<Suspect> localize_faults(const Evidence& evidence);

}  // namespace uctool::fabric
