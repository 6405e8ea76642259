#pragma once

#include <array>
#include <span>

#include "transport/verbs/device/device.h"

// Steps that every transport on plain verbs takes, whatever its kind of QP.
namespace uctool {

/// The most CQEs that one poll takes, and the most receive WRs that one call posts.
inline constexpr size_t kVerbsBatch = 16;

inline Handle<ibv_cq> create_completion_queue(const Device& device, size_t entries) {
  device.require(entries, device.limits().max_cqe, "completion queue entries");
  return own(ibv_create_cq(device.context(), static_cast<int>(entries), nullptr, nullptr, 0),
             "ibv_create_cq");
}

/// No query gives the inline limit, so this asks `create_qp(bytes)` for less until the device agrees.
template <class CreateQp>
uint32_t probe_inline_limit(uint32_t wanted, CreateQp create_qp) {
  while (wanted != 0 && !Handle<ibv_qp>(create_qp(wanted))) wanted = (wanted - 1) / 16 * 16;
  return wanted;
}

inline ibv_sge to_sge(const Iov& iov) noexcept {
  return {reinterpret_cast<uintptr_t>(iov.data), static_cast<uint32_t>(iov.length), iov.lkey};
}

/// Returns how many SGEs it wrote. It skips empty entries, since some devices take a length of 0 for 2 GiB.
[[gnu::always_inline]] inline int to_sges(ibv_sge* to, IovList iov) noexcept {
  int count = 0;
  for (const Iov& entry : iov) {
    if (entry.length != 0) to[count++] = to_sge(entry);
  }
  return count;
}

/// Posts a linked list of WRs, which it ends at `last`. Returns 0 or errno.
[[gnu::always_inline]] inline int post_chain(ibv_qp* qp, ibv_send_wr& first, ibv_send_wr& last) noexcept {
  last.next = nullptr;
  ibv_send_wr* refused;
  return ibv_post_send(qp, &first, &refused);
}

/// Posts `buffer_of(slot)` for each slot, with the slot as its wr_id, to an ibv_qp or an ibv_srq. Returns 0
/// or errno.
template <class Queue, class BufferOf>
int post_receive_slots(Queue* queue, std::span<const uint64_t> slots, BufferOf buffer_of) noexcept {
  std::array<ibv_recv_wr, kVerbsBatch> requests;
  std::array<ibv_sge, kVerbsBatch> entries;
  int code = 0;
  while (code == 0 && !slots.empty()) {
    const size_t count = std::min(kVerbsBatch, slots.size());
    for (size_t i = 0; i < count; ++i) {
      entries[i] = to_sge(buffer_of(slots[i]));
      requests[i] = {slots[i], i + 1 < count ? &requests[i + 1] : nullptr, &entries[i], 1};
    }
    ibv_recv_wr* refused = nullptr;
    if constexpr (std::is_same_v<Queue, ibv_srq>) {
      code = ibv_post_srq_recv(queue, requests.data(), &refused);
    } else {
      code = ibv_post_recv(queue, requests.data(), &refused);
    }
    slots = slots.subspan(count);
  }
  return code;
}

}  // namespace uctool
