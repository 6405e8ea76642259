#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/fd.h"
#include "transport/memory/memory_type.h"

namespace uctool {

class Gpu;
class GpuMemory;

/// Something that must forget a buffer's pages before they are unmapped, such as a registration cache.
class UnmapWatcher {
 public:
  virtual ~UnmapWatcher() = default;
  virtual void before_unmap(const std::byte* data, size_t length) noexcept = 0;
};

/// Limits the memory of a process's buffers. Any thread may call it.
class MemoryBudget {
 public:
  virtual ~MemoryBudget() = default;
  /// Throws to refuse.
  virtual void charge(size_t bytes) = 0;
  virtual void refund(size_t bytes) noexcept = 0;
};

/// Page-aligned memory of any type. What it allocates is zeroed.
///
/// Transports use data(). The CPU fills host() and then calls publish(), or calls refresh() and then checks
/// host(). For host memory the two addresses are equal and the calls do nothing; for GPU memory host() is a
/// copy.
class Buffer {
 public:
  struct Kind {
    bool shareable = false;  ///< Backed by a nameless file that another process can map.
    bool populate = true;    ///< Faulted in already.
    MemoryType type{};       ///< If huge pages cannot be had, `unsupported` is thrown.

    bool huge() const noexcept { return type.kind == MemoryType::kHuge; }
  };

  Buffer(size_t size, Kind kind);
  static Buffer anonymous(size_t size) { return {size, Kind{}}; }
  static Buffer shareable(size_t size, bool populate = true) { return {size, Kind{true, populate}}; }
  /// Maps part of another process's shareable buffer.
  static Buffer attach(const Fd& file, size_t offset, size_t size);
  /// Maps the whole of such a buffer, with the padding of its last page.
  static Buffer attach_whole(const Fd& file, bool populate);

  /// Charges each buffer that is allocated from now on, touched or not, to `budget`, which must outlive those
  /// buffers. Null is no budget.
  static void set_budget(MemoryBudget* budget) noexcept;

  std::byte* data() const noexcept { return data_; }
  std::byte* host() const noexcept { return mapping_.get(); }
  size_t size() const noexcept { return size_; }
  /// Copies a range from host() to data().
  void publish(size_t offset, size_t length) const;
  /// Copies a range from data() to host(), with all that a NIC has written there.
  void refresh(size_t offset, size_t length) const;

  /// Null for host memory.
  GpuMemory* on_gpu() const noexcept { return mapping_.get_deleter().on_gpu.get(); }
  /// Page-locks the host memory, so that the GPU can copy it at full speed.
  void page_lock(const Gpu& gpu);
  /// Open only for a shareable buffer.
  const Fd& file() const noexcept { return file_; }

  /// Unmaps an allocated host buffer and maps fresh pages at the same address. Drop its registrations first.
  void remap();
  /// How many bytes of host() are resident in memory.
  size_t resident_bytes() const;
  /// Calls `watcher` before each unmap of this buffer, for as long as the watcher lives.
  void watch(const std::shared_ptr<UnmapWatcher>& watcher) const;

 private:
  struct Unmap {
    void* start;
    size_t length;
    mutable std::vector<std::weak_ptr<UnmapWatcher>> watchers;
    MemoryBudget* budget;
    size_t charged;
    mutable std::shared_ptr<GpuMemory> on_gpu;
    mutable std::shared_ptr<const void> page_lock;

    void warn() const noexcept;
    void operator()(std::byte* data) const noexcept;
  };

  /// Only reserves addresses, for `length` bytes of pages.
  Buffer(size_t size, size_t length, Kind kind);
  void map_fresh_pages();

  std::unique_ptr<std::byte, Unmap> mapping_;
  std::byte* data_ = nullptr;
  size_t size_;
  size_t length_;
  Kind kind_;
  Fd file_;
};

}  // namespace uctool
