#pragma once

#include <string>
#include <vector>

#include "transport/verbs/device/buffer_pool.h"
#include "transport/verbs/device/work_queues.h"

namespace uctool::ud {

/// Where a datagram goes.
struct Destination {
  ibv_ah* route = nullptr;
  uint32_t qp_number = 0;
  uint32_t qkey = 0;
};

/// A UD QP with its CQs and receive buffers. Sends are numbered from 1, and wrap.
/// Those that share a doorbell share a CQE.
class DatagramQueue {
 public:
  /// Send WQEs that only reports and retransmissions may take, so that new messages cannot crowd them out.
  static constexpr uint32_t kReserve = 8;
  /// The device writes a GRH, or leaves room for one, before each received datagram.
  static constexpr size_t kGrh = 40;

  /// The byte at `aligned_offset` of each received datagram starts a cache line. Each send has
  /// `scratch_bytes` of scratch().
  struct QueueSizes {
    uint32_t depth;
    size_t receive_slots;
    size_t aligned_offset;
    size_t scratch_bytes;
    uint32_t max_inline;
  };
  DatagramQueue(const Device& device, const QueueSizes& sizes);
  DatagramQueue(const DatagramQueue&) = delete;
  DatagramQueue& operator=(const DatagramQueue&) = delete;

  uint32_t qp_number() const noexcept { return qp_->qp_num; }
  uint32_t qkey() const noexcept { return qkey_; }
  size_t max_sge() const noexcept { return max_sge_; }

  bool has_room() const noexcept { return added_ - completed_ < depth_; }
  bool has_urgent_room() const noexcept { return added_ - completed_ < depth_ + kReserve; }
  /// Registered bytes that belong to the next send.
  Iov scratch() const noexcept { return {scratch_.at(added_ & scratch_mask_), 0, scratch_.lkey()}; }

  /// Queues `head` and then `rest` as one datagram, and returns its number. It is posted by ring(), or by the
  /// add() that finds the batch full.
  uint32_t add(const Destination& to, Iov head, IovList rest = {}) noexcept {
    if (unrung_ == kVerbsBatch) ring();
    ibv_send_wr& request = requests_[unrung_++];
    request.sg_list[0] = to_sge(head);
    const int count = 1 + to_sges(request.sg_list + 1, rest);
    request.next = &request + 1;
    request.num_sge = count;
    request.send_flags = count == 1 && head.length <= max_inline_ ? unsigned{IBV_SEND_INLINE} : 0U;
    request.wr.ud = {to.route, to.qp_number, to.qkey};
    return ++added_;
  }
  void ring() noexcept {
    if (unrung_ != 0) post_sends();
  }
  /// Whether a send is still waiting for ring(). `number` must be recent, since the numbers wrap.
  bool unrung(uint32_t number) const noexcept { return added_ - number < unrung_; }
  /// Whether the device may still read that send's buffers.
  bool sending(uint32_t number) const noexcept { return added_ - number < added_ - completed_; }
  void poll_sends() noexcept;
  /// Waits for the CQEs of all sends, which does not depend on the peer.
  void drain() noexcept;

  /// The datagrams that have arrived, until the next call. Each wr_id is a slot to give back.
  std::span<const ibv_wc> poll_receives() noexcept { return poll(receive_cq_.get(), arrivals_); }
  std::byte* datagram(uint64_t slot) const noexcept { return buffers_.at(slot) + lead_ + kGrh; }
  void give_back(uint64_t slot) noexcept {
    spent_.push_back(slot);
    if (spent_.size() == kVerbsBatch) post_receives();
  }

  /// The first failure, after which the QP is of no use.
  Status status() const noexcept { return status_; }
  const std::string& failure() const noexcept { return failure_; }
  Cause cause() const noexcept { return cause_; }

 private:
  using Entries = std::array<ibv_wc, kVerbsBatch>;

  ibv_qp* create_qp(const Device& device, size_t receive_slots, uint32_t max_inline) const;
  void activate(const PathEnd& path);
  void post_sends() noexcept;
  void post_receives() noexcept;
  /// Polls a CQ, and returns the CQEs before the first that failed.
  std::span<const ibv_wc> poll(ibv_cq* queue, Entries& entries) noexcept;
  [[gnu::cold]] void fail(Status status, std::string reason, Cause cause = Cause::kOther) noexcept;

  uint32_t depth_;
  uint32_t added_ = 0;
  uint32_t completed_ = 0;
  uint32_t unrung_ = 0;
  uint32_t max_sge_;
  uint32_t max_inline_ = 0;
  uint32_t scratch_mask_;
  uint32_t qkey_;
  size_t lead_;  ///< Unused bytes at the start of each receive buffer.
  size_t receive_bytes_;
  Status status_ = Status::kOk;
  std::string failure_;
  Cause cause_ = Cause::kOther;
  RegisteredArray scratch_;
  RegisteredArray buffers_;
  Handle<ibv_cq> send_cq_;
  Handle<ibv_cq> receive_cq_;
  Handle<ibv_qp> qp_;
  std::vector<uint64_t> spent_;
  std::array<ibv_send_wr, kVerbsBatch> requests_{};
  std::array<std::array<ibv_sge, kMaxIov + 1>, kVerbsBatch> gather_lists_{};
  Entries arrivals_{};
};

}  // namespace uctool::ud
