#pragma once

#include <memory>
#include <optional>

#include "bench/verify/am_counter.h"
#include "bench/verify/checker.h"
#include "bench/verify/receipts.h"
#include "bench/verify/remote_buffer.h"

namespace uctool {

/// The target's side of a pass of puts, atomics or active messages: it readies the slots, checks the ranges
/// that the sender's marks name, and audits what is left.
class SlotTarget final : Receipts::Checks {
 public:
  SlotTarget(Session& session, BufferHost& buffers, AmCounter& messages, Receipts& receipts);

  /// Has the peer ready itself for a pass. Messages have no `buffer`. What it has learned of the cost of a
  /// check is kept if `again`.
  static void start(Peer& peer, const SlotMap& map, const RemoteBuffer* buffer, bool again);
  /// Has the peer end the pass, with SlotMap::audit() unless `scratch_ops` is empty.
  static void finish(Peer& peer, const std::vector<uint64_t>& scratch_ops);

 private:
  void submit(const Endpoint& from, const OpRange& range) override;
  double ops_per_s() noexcept override { return checker_ ? checker_->ops_per_s() : budget_->ops_per_s(); }

  Receipts& receipts_;
  SlotMap map_;
  std::shared_ptr<const Region> region_;
  std::optional<CheckBudget> budget_;
  std::optional<Checker> checker_;
  std::vector<uint64_t> qp_of_;  ///< By Endpoint::index().
};

/// Whether a check costs the traffic nothing but the checking thread's time. It costs more where the bytes
/// come out of the sender's cache, or over a GPU's PCIe link.
bool checks_are_private(const Iface& iface);

}  // namespace uctool
