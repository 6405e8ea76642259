#pragma once

#include <array>
#include <optional>

#include "bench/run/runner.h"
#include "diagnose/examine.h"

// Examines both ends of a path, and then tries the path in stages.
namespace uctool {

struct PathReport {
  /// Empty if the far end could not be reached.
  std::optional<std::array<HostFacts, 2>> hosts;
  std::array<Findings, 2> ends;  ///< Here and there.
  Findings path;
  std::array<PortCounters, 2> counters;  ///< Before any probe.
  std::optional<Error> unreachable;
};

enum class Probing : uint8_t {
  kNone,     ///< Only examine the ends, and choose the path.
  kPackets,  ///< Then one byte each way, and full packets.
  kLoad,     ///< Then half a second of bandwidth.
};

/// The checks of this host alone, for the device that `plan` names.
Scope own_scope(const ConnectPlan& plan);

/// Each try after a failure needs a connection of its own. It throws only for misuse and interrupts.
PathReport probe_path(const ConnectPlan& plan, Probing probing);

}  // namespace uctool
