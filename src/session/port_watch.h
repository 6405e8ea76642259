#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "transport/core/config.h"

namespace uctool {

/// A NIC says nothing until a whole operation is done, which on a slow link can take longer than the
/// time-out. Its port's packet counter tells such an operation from a dead one.
class PortWatch {
 public:
  /// Other jobs move the counter too, so it excuses no more than this many time-outs in a row.
  static constexpr int kMostTimeouts = 100;

  /// Call it as a wait goes on with no progress since `since`. Returns whether the wait has timed out.
  bool timed_out(const PathEnd* port, Time since, Time now, Duration timeout);

 private:
  Time since_;
  Time moved_;  ///< When the counter was last seen to move, or else `since_`.
  Time next_reading_;
  std::optional<std::string> reading_;
};

}  // namespace uctool
