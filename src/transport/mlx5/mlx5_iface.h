#pragma once

#include <map>

#include "transport/mlx5/indirect_keys.h"
#include "transport/mlx5/receive_queues.h"
#include "transport/mlx5/send_queue.h"
#include "transport/verbs/reliable/reliable_iface.h"

namespace uctool::mlx5 {

/// A reliable interface whose queues are read and written directly, with no call into libmlx5.
class Mlx5Iface : public ReliableIface {
 public:
  /// The memory and the doorbell of a new QP's send queue.
  SendRing send_ring(ibv_qp* qp);

  void forget(uint32_t qp_number) noexcept override;
  Counters counters() const override;

 protected:
  explicit Mlx5Iface(const IfaceConfig& config);

  /// QP attributes. Given SendQueue::kMaxInline, libmlx5 makes room for kMaxWqe bytes in each WQE.
  ibv_qp_init_attr_ex sender_attributes(uint32_t max_inline) const;
  /// Drops the send CQEs of a QP that was reset or destroyed.
  void purge(uint32_t qp_number) noexcept { send_cq_.purge(qp_number); }

  /// Sets caps(), trying each masked atomic first. Call it once create_endpoint() works.
  void discover_caps(size_t max_inline, bool dynamic);

  /// Polls both CQs. Every tracker given to watch() must be a TxQueue<Queue>.
  template <class Queue>
  unsigned poll_cqs() noexcept {
    unsigned events = poll_receives();
    unsigned sends = 0;
    for (; sends < kPollBatch; ++sends) {
      const std::optional<Cqe> cqe = send_cq_.next();
      if (!cqe) break;
      auto* tx_queue = cqe->failed() ? nullptr : static_cast<TxQueue<Queue>*>(tracker_of(cqe->qp_number()));
      const uint16_t wqe_index = cqe->wqe_index();
      if (cqe->failed()) on_error(cqe->qp_number(), cqe->status(), cqe->vendor_error());
      if (tx_queue != nullptr && cqe->scattered() != nullptr) [[unlikely]] {
        if (tx_queue->queue.place_reply(wqe_index, cqe->scattered()) != discard(0).data)
          ++totals_.inline_replies;
      }
      send_cq_.release();  // Before the completions run, since they may post.
      if (tx_queue != nullptr) tx_queue->complete(tx_queue->queue.number_at(wqe_index));
    }
    return_credits();
    return events + sends;
  }

 private:
  unsigned poll_receives() noexcept;
  MemHandle alias_for_atomics(Iov range) override;
  std::optional<uint16_t> ask_firmware(bool dynamic);
  void try_inline_replies(LoopbackTrial& trial);

  CompletionQueue send_cq_;
  CompletionQueue receive_cq_;
  SharedReceiveQueue srq_;
  std::map<void*, Doorbell> doorbells_;
  std::optional<IndirectKeys> indirect_keys_;
  uint64_t wrong_atomics_ = 0;
  bool used_devx_ = false;
};

}  // namespace uctool::mlx5
