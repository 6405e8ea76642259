#pragma once

#include <bit>
#include <cstddef>
#include <vector>

namespace uctool {

/// A queue that allocates only when it is made. The caller keeps within its capacity.
template <class T>
class Fifo {
 public:
  explicit Fifo(size_t capacity) : items_(std::bit_ceil(capacity)), mask_(items_.size() - 1) {}

  size_t size() const noexcept { return tail_ - head_; }
  bool empty() const noexcept { return head_ == tail_; }
  bool full() const noexcept { return size() > mask_; }
  T& front() noexcept { return items_[head_ & mask_]; }
  T& operator[](size_t index) noexcept { return items_[(head_ + index) & mask_]; }
  /// Adds an item and returns it uninitialised: it holds whatever its slot held before.
  T& append() noexcept { return items_[tail_++ & mask_]; }
  void push(const T& item) noexcept { append() = item; }
  T pop() noexcept { return items_[head_++ & mask_]; }

 private:
  std::vector<T> items_;
  size_t mask_;
  size_t head_ = 0;
  size_t tail_ = 0;
};

}  // namespace uctool
