#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/run/runner.h"

// One try of a path, and the other ways that it could be tried.
namespace uctool {

enum class Stage : uint8_t { kOneByte, kFullPackets, kLoad };

/// Puts in flight in the load stage. At 64K each, that is several times what the fastest link holds.
inline constexpr uint32_t kProbeDepth = 32;

struct Attempt {
  Stage reached = Stage::kOneByte;
  std::optional<Error> error;  ///< What stopped it there.
  std::optional<Result> load;
};

/// Connects a ThreadGroup and takes it through the stages up to `last`. It throws only for misuse and
/// interrupts.
Attempt attempt(const ConnectPlan& plan, Stage last);

/// `requested`, held to the ports that `route` chose.
PathOptions pinned(PathOptions requested, const Route& route);

struct AlternatePath {
  PathOptions requested;
  std::string advice;  ///< For when it works.
};
/// The same ports without the user's traffic class and service level, and then with other GIDs.
std::vector<AlternatePath> alternate_paths(const PathOptions& requested, const Route& route);

}  // namespace uctool
