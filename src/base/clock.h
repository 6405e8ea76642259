#pragma once

#include <chrono>

namespace uctool {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
/// Saturates at about three years, so that adding the result to a Time cannot overflow.
inline Duration to_duration(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds < 1e8 ? seconds : 1e8));
}

}  // namespace uctool
