#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace uctool::kernels {

/// The fewest words that a kernel takes: those of the widest vector.
inline constexpr size_t kMinWords = 8;

/// Vector loops over the whole words of a pattern. `data` need not be aligned.
struct Kernel {
  void (*fill)(std::byte* data, size_t words, uint64_t first) noexcept;
  bool (*match)(const std::byte* data, size_t words, uint64_t first) noexcept;
};

/// Those that this CPU can run, the widest last.
std::vector<Kernel> usable();

}  // namespace uctool::kernels
