#pragma once

#include <optional>
#include <vector>

#include "bench/timing/meter.h"
#include "bench/verify/slot_map.h"
#include "session/session.h"

namespace uctool {

/// Tells a sender what has reached the target's CPU, and what has been checked there. Now and then the sender
/// posts a mark (a small active message) behind its operations, on the same QP, and the target answers with a
/// receipt. Each end has one Receipts, which plays both parts.
class Receipts final : public Task {
 public:
  /// Totals of one pass.
  struct Totals {
    uint64_t ops = 0;
    uint64_t bytes = 0;
  };

  explicit Receipts(Session& session) : session_(session) {}
  /// Call it once the session's interface is open.
  void listen();

  // The sender's half.
  /// Starts a pass on the peer's first `qps`, and counts from zero. Receipts are added to `meter`.
  void begin(Peer& peer, size_t qps, Meter* meter = nullptr);
  /// Whether so much has been posted on a QP, or so long ago, that it is time for a mark.
  bool mark_due(size_t qp, const Totals& posted) const {
    const Sent& sent = sent_[qp];
    return weight(posted) >= sent.marked + spacing_ ||
           (weight(posted) != sent.marked && session_.now() - sent.marked_at > longest_unmarked_);
  }
  /// How many more operations of a size make a mark due; at least one.
  uint64_t ops_until_due(size_t qp, const Totals& posted, uint64_t size) const;
  /// Asks for a receipt, and for a check of the range. Returns false if there is no room for the mark.
  bool mark(size_t qp, const Totals& posted, const OpRange& to_check = {});
  /// What the receipts of all QPs have confirmed.
  const Totals& arrived() const { return arrived_; }
  uint64_t checked(size_t qp) const { return sent_[qp].checked; }
  /// How fast the target last said in this pass that it can check.
  std::optional<double> check_rate() const { return check_rate_; }
  /// Returns when the peer's handlers have had every message so far. It ends the pass.
  void sync(Peer& peer);

  // The target's half.
  /// Takes the ranges that marks name, and says how fast more may come.
  class Checks {
   public:
    /// Must lead to note_checked().
    virtual void submit(const Endpoint& from, const OpRange& range) = 0;
    virtual double ops_per_s() noexcept = 0;

   protected:
    ~Checks() = default;
  };
  /// Null if no checks are expected.
  void set_checks(Checks* checks) { checks_ = checks; }
  void note_checked(const Endpoint& from, uint64_t ops);

  unsigned step() override { return owed_.empty() && !failure_ ? 0 : send_receipts(); }

 private:
  /// The wire format of a mark, and of a receipt.
  struct Note {
    Totals totals;
    OpRange range;          ///< In a receipt, its count is of all that was checked in the pass.
    double check_rate = 0;  ///< In a receipt.
    uint32_t pass = 0;
    uint32_t check = 0;
  };
  struct Sent {
    uint64_t marked = 0;  ///< The weight() of the last mark.
    Time marked_at = Clock::now();
    Totals arrived;
    uint64_t checked = 0;
    bool answered = false;
  };
  struct Received {
    Note receipt;
    bool owed = false;
  };

  /// Roughly the bytes on the wire.
  static uint64_t weight(const Totals& totals) { return totals.bytes + 64 * totals.ops; }
  static Status send(Connection& connection, AmId id, const Note& note) noexcept;
  void on_mark(Endpoint& from, Message message) noexcept;
  void on_receipt(Endpoint& from, Message message) noexcept;
  void owe(uint32_t index);
  unsigned send_receipts();

  Session& session_;

  Peer* peer_ = nullptr;
  Meter* meter_ = nullptr;
  uint32_t pass_ = 0;
  Time start_;
  uint64_t spacing_ = 0;
  Duration longest_unmarked_{};
  std::vector<Sent> sent_;
  std::vector<size_t> qp_of_;  ///< By Endpoint::index().
  Totals arrived_;
  size_t answered_ = 0;  ///< QPs with a receipt in this pass.
  std::optional<double> check_rate_;

  Checks* checks_ = nullptr;
  std::vector<Received> received_;  ///< By Endpoint::index().
  std::vector<uint32_t> owed_;
  std::optional<Error> failure_;
};

}  // namespace uctool
