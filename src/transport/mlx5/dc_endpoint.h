#pragma once

#include <deque>

#include "transport/mlx5/mlx5_iface.h"
#include "transport/verbs/reliable/reliable_poster.h"

namespace uctool::mlx5 {

/// On a DCI each WQE names its DCT, in an address vector after the control segment.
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
  /// For how many more polls the DCI is kept for an owner that waited for it, and has yet to post.
  uint32_t polls_reserved = 0;
};

/// One DCT, and a pool of DCIs that the endpoints share.
///
/// An endpoint keeps its DCI until that has drained and another endpoint needs it, so its operations stay in
/// order. Endpoints that find no free DCI wait in a queue. While any wait, each of the others gets one turn,
/// of `tx_depth` operations, and must then let its DCI drain.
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

  /// Gives an endpoint a DCI and a turn on it. False if the endpoint must wait.
  bool start_turn(DcEndpoint& endpoint) noexcept;
  Dci* find_idle() noexcept;
  void serve_waiting() noexcept;
  void assign(Dci& dci, DcEndpoint* endpoint) noexcept;
  /// Takes a failed or dying endpoint out of the queue, and cancels the WQEs on its DCI.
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

/// An endpoint with no QP of its own.
class DcEndpoint final : public ReliablePoster<DcEndpoint, DcQueue> {
 public:
  explicit DcEndpoint(DcIface& iface) : ReliablePoster(iface) {}
  ~DcEndpoint() override { pool().withdraw(*this, /*dying=*/true); }

  Blob address() const override;
  void connect(const Blob& peer_address) override;

  /// Signal the last WQE of every doorbell: without its CQE we cannot tell that the DCI has drained.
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
  uint32_t reserved_polls_ = 1;  ///< For how many polls a DCI is reserved for it; doubles when one lapses.
  bool waits_for_dci_ = false;
  Dynamic route_;
  Handle<ibv_ah> handle_;
};

}  // namespace uctool::mlx5
