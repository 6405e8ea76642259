#pragma once

#include <cstdint>

namespace uctool {

/// The finaliser of SplitMix64: every bit of the input changes every bit of the output.
constexpr uint64_t scramble(uint64_t x) noexcept {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31);
}

/// The `number`th value of the stream that `seed` names. It also serves as the seed of a sub-stream.
constexpr uint64_t derive(uint64_t seed, uint64_t number) noexcept {
  return scramble(seed + (number + 1) * 0x9e3779b97f4a7c15U);
}

/// The same numbers for a seed on every host, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  uint64_t next() noexcept { return derive(seed_, drawn_++); }
  /// From 0 to `bound` - 1.
  uint64_t below(uint64_t bound) noexcept {
    return static_cast<uint64_t>((__uint128_t{next()} * bound) >> 64);
  }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

}  // namespace uctool
