#pragma once

#include <array>
#include <optional>

#include "bench/run/runner.h"
#include "diagnose/examine.h"

// Finds what is wrong with a path, for `doctor HOST` (probe_path) and after a failed run (failure.h).
//
// 1. Reach the far end, choose the route, and examine both hosts.
// 2. Send one byte, then full packets, then load (stages.h).
// 3. If nothing arrives, try other GIDs or no traffic class; if full packets are lost, try smaller MTUs.
//
// It blocks the caller's thread, which is the one thread of each try's ThreadGroup and stays pinned.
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
