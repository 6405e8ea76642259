#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <x86intrin.h>
#endif

namespace uctool {

/// The CPU's constant-rate counter: the cheapest clock there is. Compare readings from one CPU only.
inline uint64_t ticks() noexcept {
#if defined(__x86_64__)
  return __rdtsc();
#else
  uint64_t value = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(value));
  return value;
#endif
}

/// Measured against the monotonic clock, over the life of the process so far.
double nanoseconds_per_tick();
/// What one ticks() costs, which is what taking a latency sample adds to it.
double nanoseconds_per_reading();

}  // namespace uctool
