#pragma once

#include <vector>

#include "fabric/analysis/evidence.h"

namespace uctool::fabric {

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
  std::vector<size_t> cells;  ///< The bad ones that it explains, the gravest first.
  size_t out_of = 0;          ///< The measured flows in its extent.

  bool names_peer() const { return extent == Extent::kPair || extent == Extent::kFlow; }
};

/// Explains every bad flow between living hosts, with few suspects. A host answers for failures with two
/// partners, and for slowness with most of its partners in one direction. The rest is laid to pairs.
std::vector<Suspect> localize_faults(const Evidence& evidence);

}  // namespace uctool::fabric
