#pragma once

#include <vector>

#include "transport/verbs/device/device.h"

namespace uctool {

/// Buffers of equal size in one MR.
class RegisteredArray {
 public:
  RegisteredArray(const Device& device, size_t count, size_t size, Access access = Access::kLocal)
      : stride_(round_up(size, 64)),
        memory_(Buffer::anonymous(count * stride_)),
        region_(device.register_memory(memory_, access)),
        lkey_(region_->lkey) {}

  std::byte* at(size_t index) const noexcept { return memory_.data() + index * stride_; }
  uint32_t lkey() const noexcept { return lkey_; }
  uint32_t rkey() const noexcept { return region_->rkey; }

 private:
  size_t stride_;
  Buffer memory_;
  Handle<ibv_mr> region_;
  uint32_t lkey_;
};

/// Bounce buffers. QPs give them back in any order, so this is a free list and not a ring.
class BufferPool {
 public:
  BufferPool(const Device& device, size_t count, size_t size) : array_(device, count, size), free_(count) {
    for (; free_count_ < count; ++free_count_) free_[free_count_] = array_.at(free_count_);
  }

  bool empty() const noexcept { return free_count_ == 0; }
  Iov take(size_t length) noexcept { return {free_[--free_count_], length, array_.lkey()}; }
  void give(std::byte* buffer) noexcept { free_[free_count_++] = buffer; }

 private:
  RegisteredArray array_;
  std::vector<std::byte*> free_;
  size_t free_count_ = 0;
};

}  // namespace uctool
