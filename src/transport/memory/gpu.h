#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "transport/memory/cuda_api.h"

namespace uctool {

/// One GPU's primary context, which lasts as long as the process. Any thread may use it.
class Gpu {
 public:
  /// Throws a Fault::kCannotStart if there is no driver or no such GPU.
  static const Gpu& get(unsigned number);
  explicit Gpu(unsigned number);

  /// The driver, with this GPU's context current in the calling thread.
  const cuda::Driver& enter() const noexcept;
  /// Throws a Fault::kCannotStart that names the call, unless it succeeded.
  void check(cuda::Result result, std::string_view call, std::string remedy = {}) const;
  int attribute(int which) const;
  unsigned number() const noexcept { return number_; }

  /// Lets the GPU copy to and from host pages at full speed, for as long as the result lives.
  std::shared_ptr<const void> page_lock(std::byte* data, size_t length) const;
  /// Maps what GpuMemory::share() gave in another process. Drop it before that memory is freed.
  std::shared_ptr<std::byte> attach(const cuda::IpcHandle& handle) const;

 private:
  const cuda::Driver& driver_;
  unsigned number_;
  cuda::Device device_ = 0;
  cuda::Context context_ = nullptr;
};

/// A CUDA stream: copies that a GPU does in order, in host or GPU memory. Failures are a Fault::kBroke.
class CopyQueue {
 public:
  explicit CopyQueue(const Gpu& gpu);
  CopyQueue(const CopyQueue&) = delete;
  CopyQueue& operator=(const CopyQueue&) = delete;
  ~CopyQueue();

  /// Both ranges are the GPU's until idle() or wait() says otherwise.
  void post(std::byte* to, const std::byte* from, size_t length) const;
  void post_zeros(std::byte* to, size_t length) const;
  bool idle() const;
  void wait() const;

 private:
  void check(cuda::Result result, std::string_view call) const;

  const Gpu& gpu_;
  cuda::Stream stream_ = nullptr;
};

/// Zeroed memory on a GPU. One thread at a time copies it, and any may export it.
class GpuMemory {
 public:
  /// Sizes are rounded up to this, since the driver packs smaller allocations together and IPC would share
  /// them all.
  static constexpr size_t kBlock = 2 << 20;

  /// A range exported as a dma-buf. The dma-buf starts on a page, and the range `offset` bytes into it.
  struct DmaBuf {
    Fd file;
    size_t offset;
  };

  GpuMemory(const Gpu& gpu, size_t size, bool managed);

  /// A GPU address, which the CPU must not dereference.
  std::byte* data() const noexcept { return data_.get(); }
  /// At least what was asked for.
  size_t size() const noexcept { return size_; }
  /// Copies into or out of this memory, ordered after the NIC's finished writes, and waits for the copy.
  void copy(std::byte* to, const std::byte* from, size_t length) const;

  cuda::IpcHandle share() const;
  /// Prepares the memory for GPUDirect RDMA. Call it before registering any of it.
  void open_to_nics();
  DmaBuf export_range(const std::byte* data, size_t length) const;

 private:
  const Gpu& gpu_;
  size_t size_;
  std::shared_ptr<std::byte> data_;
  CopyQueue copies_;
  bool open_to_nics_ = false;
  bool flushes_ = false;
};

}  // namespace uctool
