#include "bench/verify/pattern_kernels.h"

#include <cstring>

#include "bench/verify/pattern.h"

// These are the compiler's own vectors. Highway would do too, but its library takes 4 ms to load, in each
// process of a run.
namespace uctool::kernels {
namespace {

template <class Vector>
struct Loops {
  static constexpr size_t kLanes = sizeof(Vector) / sizeof(uint64_t);

  /// Calls `visit(offset, vector)` for vectors that cover the words; the last may overlap the one before.
  template <class Visit>
  [[gnu::always_inline]] static void for_each(size_t words, uint64_t first, Visit visit) {
    static constexpr uint64_t kStep = kPatternStep;
    static constexpr uint64_t kRamp[kMinWords] = {0,         kStep,     2 * kStep, 3 * kStep,
                                                  4 * kStep, 5 * kStep, 6 * kStep, 7 * kStep};
    Vector ramp;
    std::memcpy(&ramp, kRamp, sizeof ramp);
    // Two vectors are kept going, so that the additions do not wait for each other.
    Vector even = ramp + first;
    Vector odd = even + kLanes * kStep;
    size_t i = 0;
    for (; i + 2 * kLanes <= words; i += 2 * kLanes) {
      visit(i * sizeof first, even);
      visit((i + kLanes) * sizeof first, odd);
      even += 2 * kLanes * kStep;
      odd += 2 * kLanes * kStep;
    }
    if (i + kLanes < words) visit(i * sizeof first, even);
    visit((words - kLanes) * sizeof first, ramp + (first + (words - kLanes) * kStep));
  }

  [[gnu::always_inline]] static void fill(std::byte* data, size_t words, uint64_t first) {
    for_each(
        words, first, [&](size_t at, const Vector& vector) __attribute__((always_inline)) {
          std::memcpy(data + at, &vector, sizeof vector);
        });
  }

  [[gnu::always_inline]] static bool match(const std::byte* data, size_t words, uint64_t first) {
    Vector wrong{};
    for_each(
        words, first, [&](size_t at, const Vector& vector) __attribute__((always_inline)) {
          Vector found;
          std::memcpy(&found, data + at, sizeof found);
          wrong |= found ^ vector;
        });
    uint64_t any = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) any |= wrong[lane];
    return any == 0;
  }
};

#define UCTOOL_KERNEL(name, bytes, ...)                                                         \
  using name##_vector [[gnu::vector_size(bytes)]] = uint64_t;                                   \
  __VA_ARGS__ void name##_fill(std::byte* data, size_t words, uint64_t first) noexcept {        \
    Loops<name##_vector>::fill(data, words, first);                                             \
  }                                                                                             \
  __VA_ARGS__ bool name##_match(const std::byte* data, size_t words, uint64_t first) noexcept { \
    return Loops<name##_vector>::match(data, words, first);                                     \
  }                                                                                             \
  constexpr Kernel name{name##_fill, name##_match};

UCTOOL_KERNEL(sse2_or_neon, 16, )
#if defined(__x86_64__)
UCTOOL_KERNEL(avx2, 32, [[gnu::target("avx2")]])
UCTOOL_KERNEL(avx512, 64, [[gnu::target("avx512f")]])
#endif

}  // namespace

std::vector<Kernel> usable() {
  std::vector<Kernel> kernels{sse2_or_neon};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) kernels.push_back(avx2);
  if (__builtin_cpu_supports("avx512f")) kernels.push_back(avx512);
#endif
  return kernels;
}

}  // namespace uctool::kernels
