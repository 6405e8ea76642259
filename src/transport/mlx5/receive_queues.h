#pragma once

#include <optional>

#include "transport/core/iov.h"
#include "transport/mlx5/cqe.h"
#include "transport/mlx5/mmio.h"
#include "transport/verbs/device/handles.h"

namespace uctool::mlx5 {

/// Asks libmlx5 where a QP, CQ, SRQ or AH lies in memory. `member` and `type` must name the same kind of
/// object.
template <class Member>
auto memory_of(decltype(Member::in) handle, Member mlx5dv_obj::*member, mlx5dv_obj_type type) {
  std::remove_pointer_t<decltype(Member::out)> memory{};
  mlx5dv_obj object{};
  object.*member = {handle, &memory};
  check_verbs(mlx5dv_init_obj(&object, type), "mlx5dv_init_obj");
  return memory;
}

/// Reads a CQ directly. From then on libmlx5 must not poll it.
class CompletionQueue {
 public:
  explicit CompletionQueue(ibv_cq* cq);
  explicit CompletionQueue(const mlx5dv_cq& memory);

  /// The next CQE, if there is one. It stays valid until release().
  std::optional<Cqe> next() noexcept {
    const Cqe cqe(entry(index_));
    if (!ready(index_)) return std::nullopt;
    mmio::acquire_from_device();
    ++index_;
    return cqe;
  }

  /// Updates the consumer index, so that the device may overwrite the CQEs that were read.
  void release() noexcept {
    mmio::release_to_device();
    mmio::write(record_, htobe32(index_ & 0xffffff));
  }

  /// Removes the unpolled CQEs of a QP that was reset or destroyed, and releases their room.
  void purge(uint32_t qp_number) noexcept;

 private:
  mlx5_cqe64* entry(uint32_t index) const noexcept {
    return reinterpret_cast<mlx5_cqe64*>(entries_ + size_t{index & (count_ - 1)} * stride_);
  }
  bool ready(uint32_t index) const noexcept { return Cqe(entry(index)).ready((index & count_) != 0); }

  std::byte* entries_;
  __be32* record_;
  uint32_t count_;
  uint32_t stride_;
  uint32_t index_ = 0;
};

/// Posts to an SRQ directly. The device follows a linked list of WQEs, whose tail is never posted. Each WQE
/// keeps one buffer for good, so posting it again only links it at the tail.
class SharedReceiveQueue {
 public:
  /// The SRQ must have been made for `slots` - 1 WQEs, and `slots` be a power of two.
  SharedReceiveQueue(ibv_srq* srq, size_t slots);

  void set_buffer(size_t slot, Iov buffer) noexcept;

  void post_again(uint16_t slot) noexcept {
    store(wqe(tail_) + offsetof(mlx5_wqe_srq_next_seg, next_wqe_index), htobe16(slot));
    tail_ = slot;
    ++posted_;
  }

  void ring() noexcept {
    mmio::publish_to_device();
    mmio::write(record_, htobe32(posted_));
  }

 private:
  std::byte* wqe(size_t slot) const noexcept { return wqes_ + slot * stride_; }

  std::byte* wqes_;
  __be32* record_;
  size_t stride_;
  uint16_t tail_;
  uint16_t posted_;
};

}  // namespace uctool::mlx5
