#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace uctool {

/// Where the buffers of workloads and scenarios are.
struct MemoryType {
  enum Kind : uint8_t { kHost, kHuge, kCuda, kCudaManaged };
  static constexpr std::array<std::string_view, 4> kNames = {"host", "huge", "cuda", "cuda-managed"};

  Kind kind = kHost;
  uint8_t gpu = 0;  ///< As the CUDA driver numbers them.

  /// GPU memory is touched only by the CUDA driver and by NICs.
  bool on_gpu() const noexcept { return kind >= kCuda; }
  /// As `--mem` takes it: "huge", "cuda:1".
  std::string name() const {
    return std::string(kNames.at(kind)) + (on_gpu() ? ":" + std::to_string(gpu) : "");
  }
  bool operator==(const MemoryType&) const = default;
};

}  // namespace uctool
