#pragma once

#include <optional>

#include "transport/verbs/rc/cm_connection.h"
#include "transport/verbs/rc/rc_states.h"
#include "transport/verbs/reliable/reliable_poster.h"

namespace uctool {

struct RcAddress {
  ReliableAddress common;
  CmAddress managed;  ///< All zeros without the connection manager.
};

/// An endpoint with an RC QP of its own.
template <class Queue>
class RcEndpoint final : public ReliablePoster<RcEndpoint<Queue>, Queue> {
 public:
  /// `arguments` make the Queue.
  template <class... Arguments>
  RcEndpoint(ReliableIface& iface, Handle<ibv_qp> qp, Arguments&&... arguments)
      : ReliablePoster<RcEndpoint, Queue>(iface),
        tx_queue_{iface.make_tracker(this->index()), Queue(std::forward<Arguments>(arguments)...)},
        qp_(std::move(qp)),
        psn_(static_cast<uint32_t>(random_word() & 0xffffff)) {
    tx_queue_.owner = this;
    iface.watch(qp_->qp_num, tx_queue_);
  }

  ~RcEndpoint() override {
    const uint32_t number = qp_->qp_num;
    managed_.reset();
    this->iface_.quiesce(qp_.get());
    qp_.reset();
    this->iface_.forget(number);
    tx_queue_.discard();
  }

  /// Makes the endpoint use rdma_cm; call it before address(). connect() then only starts the connection:
  /// posts return kNoResource until progress() has finished it, and flush() waits for that.
  void connect_through(CmListener& listener) { managed_.emplace(listener, qp_.get(), tx_queue_); }

  Blob address() const override {
    return to_blob(
        RcAddress{this->describe_self(qp_->qp_num, psn_), managed_ ? managed_->address() : CmAddress{}});
  }

  void connect(const Blob& peer_address) override {
    const auto peer = from_blob<RcAddress>(peer_address);
    this->meet(peer.common);
    const ReliableAddress self = this->describe_self(qp_->qp_num, psn_);
    if (managed_ && managed_->start(peer.managed, self, peer.common)) return this->mark_unflushed();
    connect_rc(this->iface_, qp_.get(), self, peer.common);
  }

  static constexpr bool kAwaitsAll = false;
  bool has_turn() const noexcept { return true; }
  TxQueue<Queue>* tx_queue() noexcept { return &tx_queue_; }
  TxQueue<Queue>* claim() noexcept { return tx_queue_.has_room() ? &tx_queue_ : nullptr; }

 private:
  void abort() noexcept override {
    move_to_error(qp_.get());
    tx_queue_.complete(tx_queue_.posted(), this->status());
  }

  TxQueue<Queue> tx_queue_;
  Handle<ibv_qp> qp_;
  uint32_t psn_;
  std::optional<CmConnection> managed_;
};

}  // namespace uctool
