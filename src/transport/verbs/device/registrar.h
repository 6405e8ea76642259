#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "transport/verbs/device/device.h"
#include "transport/verbs/device/rcache.h"

namespace uctool {

/// Registers users' buffers with a device, in the way that the reg.* settings ask.
class Registrar {
 public:
  /// Throws `unsupported` if the device offers none of reg.methods for the transport.
  Registrar(const Device& device, std::string_view transport, const Settings& settings);

  MemHandle register_range(const Buffer& buffer, Iov range, Access access);
  Counters counters() const;
  /// The first of reg.methods that the device offers.
  const std::string& method() const noexcept { return method_; }

 private:
  bool in_chunks(Iov range) const noexcept;
  /// Registers new MRs, bypassing the cache.
  MemHandle register_afresh(Iov range, Access access);
  MemHandle register_whole(Iov range, Access access);
  MemHandle register_chunks(Iov range, Access access);
  /// Through dma-buf, else nvidia-peermem.
  Handle<ibv_mr> register_on_gpu(Iov range, Access access);
  void prefetch(Iov range);

  const Device& device_;
  std::string method_;
  bool on_demand_;
  bool prefetch_;
  uint64_t chunks_from_;
  uint64_t chunk_size_;
  bool bind_;
  Handle<ibv_mr> implicit_;  ///< The implicit ODP MR: the whole address space, with no remote access.
  std::shared_ptr<RegistrationCache> cache_;
  const GpuMemory* on_gpu_ = nullptr;  ///< Of the buffer that register_range() is working on.

  uint64_t served_ = 0;
  uint64_t served_implicitly_ = 0;
  std::atomic<uint64_t> prefetches_ = 0;
  std::atomic<uint64_t> dma_bufs_ = 0;
  std::atomic<uint64_t> peer_regions_ = 0;
  uint64_t chunked_regions_ = 0;
  uint64_t chunks_ = 0;
  uint64_t threads_ = 0;
  uint64_t pinned_threads_ = 0;
};

}  // namespace uctool
