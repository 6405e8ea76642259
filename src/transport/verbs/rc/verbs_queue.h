#pragma once

#include <array>

#include "transport/verbs/device/work_queues.h"
#include "transport/verbs/reliable/tx_queue.h"

namespace uctool {

/// Writes work requests for ibv_post_send, which every provider has, and posts them as one chain.
class VerbsQueue {
 public:
  static constexpr bool kInlineWithGather = false;
  static constexpr size_t kMaxInline = 192;
  static constexpr size_t kMaxSge = kMaxIov + 1;

  struct Slot {
    ibv_send_wr request;
    std::array<ibv_sge, kMaxSge> sge;
    std::array<std::byte, kMaxInline> inline_data;  ///< The provider reads it only when the chain is posted.
  };
  using Request = Slot*;

  explicit VerbsQueue(ibv_qp* qp) : qp_(qp) {
    next_ = slots_.data();
    for (Slot& slot : slots_) slot.request.sg_list = slot.sge.data();
  }
  VerbsQueue(const VerbsQueue&) = delete;
  VerbsQueue& operator=(const VerbsQueue&) = delete;

  [[gnu::always_inline]] Request write_inline(Iov data, RemoteAddress to) noexcept {
    Slot* slot = aim(add_inline(IBV_WR_RDMA_WRITE, data.length), to);
    copy_bytes(slot->inline_data.data(), data.data, data.length);
    return slot;
  }
  [[gnu::always_inline]] Request write(IovList iov, RemoteAddress to) noexcept {
    return aim(add(IBV_WR_RDMA_WRITE, iov), to);
  }
  [[gnu::always_inline]] Request read(IovList iov, RemoteAddress from) noexcept {
    return aim(add(IBV_WR_RDMA_READ, iov), from);
  }
  Request send(IovList iov) noexcept { return add(IBV_WR_SEND, iov); }

  template <class Pack>
  [[gnu::always_inline]] Request send_inline(uint64_t header, size_t length, Pack pack) noexcept {
    Slot* slot = add_inline(IBV_WR_SEND, sizeof header + length);
    store(slot->inline_data.data(), header);
    pack(slot->inline_data.data() + sizeof header);
    return slot;
  }

  /// Only a 64-bit add or cswap.
  [[gnu::always_inline]] Request atomic(const Atomic& atomic, Iov reply, RemoteAddress at) noexcept {
    const bool adding = atomic.op == AtomicOp::kAdd;
    Slot* slot = add(adding ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, {&reply, 1});
    slot->request.wr.atomic = {at.address, adding ? atomic.operand : atomic.compare, atomic.operand, at.rkey};
    return slot;
  }

  void fence() noexcept { flags_ = IBV_SEND_FENCE; }
  static bool usually_plain() noexcept { return true; }

  static void signal(Request slot, uint32_t number) noexcept {
    slot->request.wr_id = number;
    slot->request.send_flags |= IBV_SEND_SIGNALED;
  }
  [[gnu::always_inline]] int ring(Request lone) noexcept {
    return post_chain(qp_, lone->request, lone->request);
  }

  void hold(Request slot) noexcept {
    next_ = slot + 1;
    slot->request.next = &next_->request;
  }
  Request last_held() const noexcept { return next_ - 1; }
  int ring_doorbell_for_held(bool /*lone*/) noexcept {
    Slot* last = last_held();
    next_ = slots_.data();
    return post_chain(qp_, slots_[0].request, last->request);
  }

 private:
  [[gnu::always_inline]] Slot* add(ibv_wr_opcode opcode, IovList iov, unsigned flags = 0) noexcept {
    Slot* slot = next_;
    slot->request.num_sge = to_sges(slot->sge.data(), iov);
    slot->request.opcode = opcode;
    slot->request.send_flags = std::exchange(flags_, 0) | flags;
    return slot;
  }

  [[gnu::always_inline]] Slot* add_inline(ibv_wr_opcode opcode, size_t length) noexcept {
    const Iov staged{next_->inline_data.data(), length};
    return add(opcode, {&staged, 1}, IBV_SEND_INLINE);
  }

  static Slot* aim(Slot* slot, RemoteAddress at) noexcept {
    slot->request.wr.rdma = {at.address, at.rkey};
    return slot;
  }

  ibv_qp* qp_;
  unsigned flags_ = 0;
  Slot* next_ = nullptr;
  std::array<Slot, SendTracker::kBatch + 1> slots_{};  ///< The last is only pointed to.
};

}  // namespace uctool
