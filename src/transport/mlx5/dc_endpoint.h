#pragma once

#include <deque>

#include "transport/mlx5/mlx5_iface.h"
#include "transport/verbs/reliable/reliable_poster.h"

namespace uctool::mlx5 {

/// On a DC initiator each WQE names its target, in an address vector after the control segment.
struct Dynamic {
  static constexpr size_t kLength = sizeof(mlx5_wqe_av);
  void write(WqeWriter& wqe) const noexcept { wqe.raw(&vector, kLength); }

  mlx5_wqe_av vector{};
};

using DcQueue = SendQueue<Dynamic>;
class DcEndpoint;

struct Dci : TxQueue<DcQueue> {
  Dci(Mlx5Iface& iface, size_t index, Handle<ibv_qp> made)
      : TxQueue{iface.make_tracker(index), DcQueue(iface.send_ring(made.get()))}, qp(std::move(made)) {}

  Handle<ibv_qp> qp;
  uint32_t polls_reserved =
      0;  ///< Polls for which it is kept for an owner that waited, and has yet to use it.
};

/// One DC target, and the initiators that the endpoints share.
///
/// An endpoint keeps its initiator until that has drained and another endpoint needs it, so its operations
/// stay in order. Endpoints that find none wait in line. While any do, the others get one turn of
/// `tx_depth` operations each and must then drain.
class DcIface final : public Mlx5Iface {
 public:
  explicit DcIface(const IfaceConfig& config);

  std::unique_ptr<Endpoint> create_endpoint() override;
  Counters counters() const override;

 private:
  friend class DcEndpoint;

  unsigned poll() noexcept override;

  void create_dct();
  void create_dci();
  void start(Dci& dci);

  /// Starts a turn for an endpoint, or else sees that it will get one.
  bool start_turn(DcEndpoint& endpoint) noexcept;
  Dci* find_idle() noexcept;
  void serve_waiting() noexcept;
  void assign(Dci& dci, DcEndpoint* endpoint) noexcept;
  /// Takes a failed or dying endpoint out of the line, and cancels what its initiator still holds.
  void withdraw(DcEndpoint& endpoint, bool dying) noexcept;
  void restart(Dci& dci) noexcept;

  uint64_t key_ = random_word();
  Handle<ibv_qp> dct_;
  std::deque<Dci> dcis_;
  size_t cursor_ = 0;
  Fifo<DcEndpoint*> waiting_;
  uint64_t waits_ = 0;
  uint64_t restarts_ = 0;
};

/// An endpoint with no queue pair of its own.
class DcEndpoint final : public ReliablePoster<DcEndpoint, DcQueue> {
 public:
  explicit DcEndpoint(DcIface& iface) : ReliablePoster(iface) {}
  ~DcEndpoint() override { pool().withdraw(*this, /*dying=*/true); }

  Blob address() const override;
  void connect(const Blob& peer_address) override;

  /// Or an initiator would never be seen to drain.
  static constexpr bool kAwaitsAll = true;
  bool has_turn() const noexcept { return dci_ != nullptr && dci_->posted() != turn_end_; }
  TxQueue<DcQueue>* tx_queue() noexcept { return dci_; }
  TxQueue<DcQueue>* claim() noexcept {
    if (!has_turn()) [[unlikely]] {
      if (!pool().start_turn(*this)) return nullptr;
    }
    return dci_->has_room() ? dci_ : nullptr;
  }

 private:
  friend class DcIface;

  DcIface& pool() const noexcept { return static_cast<DcIface&>(iface_); }
  void abort() noexcept override { pool().withdraw(*this, /*dying=*/false); }

  Dci* dci_ = nullptr;
  uint32_t turn_end_ = 0;        ///< The number of the last operation of this turn.
  uint32_t reserved_polls_ = 1;  ///< The grace that it gets; it doubles with each turn that it misses.
  bool waits_for_dci_ = false;
  Dynamic route_;
  Handle<ibv_ah> handle_;
};

}  // namespace uctool::mlx5
