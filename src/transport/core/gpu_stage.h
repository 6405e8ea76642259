#pragma once

#include <optional>
#include <string>

#include "transport/core/iov.h"
#include "transport/core/operation.h"
#include "transport/memory/buffer.h"
#include "transport/memory/gpu.h"

namespace uctool {

/// A bounce buffer in host memory, through which messages carry the bytes of GPU buffers. A GPU copy costs
/// microseconds however short it is, so the stage reads ahead and merges writes. After a failure it copies no
/// more.
class GpuStage {
 public:
  /// The local key of GPU memory on an interface that has a stage.
  static constexpr uint32_t kGpuKey = 1;

  explicit GpuStage(const Gpu& gpu);

  /// A host copy of the first `length` bytes of `rest`, valid until the next call. Null on failure.
  std::byte* read(Iov rest, size_t length) noexcept;
  /// Drops what was read ahead. Call it as an operation starts, since its source may have changed.
  void forget() noexcept { read_ = {}; }

  /// The bytes reach the GPU in drain(), at the latest.
  void write(std::byte* to, const std::byte* from, size_t length) noexcept;
  /// write() for the entries that are on the GPU, and a plain copy for the others.
  void scatter(IovList iov, const std::byte* from) noexcept;
  /// Copies the pending writes to the GPU. False on failure.
  bool drain() noexcept;

  /// Returns the old value. It is atomic only with respect to this stage's other operations.
  std::optional<uint64_t> perform(const Atomic& atomic, std::byte* word) noexcept;

  const std::string& failure() const noexcept { return failure_; }
  uint64_t bytes() const noexcept { return bytes_; }

 private:
  static constexpr size_t kWindow = 256 << 10;

  bool copy(std::byte* to, const std::byte* from, size_t length) noexcept;
  std::byte* outbox() const noexcept { return windows_.data(); }
  std::byte* inbox() const noexcept { return windows_.data() + kWindow; }

  Buffer windows_ = Buffer::anonymous(2 * kWindow);
  CopyQueue copies_;
  Iov read_;     ///< The range on the GPU that the outbox holds.
  Iov written_;  ///< The range on the GPU that the inbox's bytes are bound for.
  uint64_t bytes_ = 0;
  std::string failure_;
};

}  // namespace uctool
