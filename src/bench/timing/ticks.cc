#include "bench/timing/ticks.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"

namespace uctool {
namespace {

struct ClockPair {
  Time time;
  uint64_t ticks;
};

/// The best of a few tries, since the thread may be preempted between the two clocks.
ClockPair read_both() noexcept {
  ClockPair best{};
  uint64_t narrowest = UINT64_MAX;
  for (int i = 0; i < 8; ++i) {
    const uint64_t before = ticks();
    const Time time = Clock::now();
    const uint64_t width = ticks() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {time, before + width / 2};
  }
  return best;
}

const ClockPair kStart = read_both();

}  // namespace

double nanoseconds_per_tick() {
  std::this_thread::sleep_until(kStart.time + std::chrono::milliseconds(2));
  const ClockPair now = read_both();
  return seconds(now.time - kStart.time) * 1e9 / static_cast<double>(now.ticks - kStart.ticks);
}

double nanoseconds_per_reading() {
  constexpr int kReadings = 128;  // Some counters step by more than a reading takes.
  uint64_t least = UINT64_MAX;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const uint64_t start = ticks();
    for (int i = 1; i < kReadings; ++i) ticks();
    least = std::min(least, ticks() - start);
  }
  return static_cast<double>(least) * nanoseconds_per_tick() / kReadings;
}

}  // namespace uctool
