#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "bench/verify/checker.h"
#include "bench/workloads/poster.h"

namespace uctool {

/// Decides which operations of a pass are checked, aims the streams at their slots, and sees the checks done.
///
/// Operations go to the ring, and are checked, for as long as the checker keeps up within its budget. When it
/// does not, they go to the scratch slots for a few milliseconds, so that the sender never waits for it.
class Steering {
 public:
  /// With `check_all` the sender waits instead. `singly` is for a latency pass, which waits between samples.
  Steering(const JobContext& context, const OpSpec& spec, const SlotMap& map, Poster& poster,
           const Region& local, bool check_all, bool singly);

  /// Before each run over the map.
  void begin();
  /// A Poster::Steer.
  uint64_t steer(size_t qp);
  /// After the last post, so that the marks go ahead of the flush.
  void request_last_checks();
  /// After Poster::finish(): waits for every check, and returns how many operations they covered.
  uint64_t finish();

  /// How many operations of each QP went to scratch slots.
  std::vector<uint64_t> scratch_ops() const;
  /// Throws a Fault::kCorrupt unless the last atomic on each scratch word fetched the right value.
  void check_scratch_replies() const;

 private:
  enum class Aim : uint8_t { kScratch, kRing, kRingUnchecked };

  struct Queue {
    Aim aim = Aim::kScratch;
    uint64_t counted = 0;  ///< The posts that the rest of this record includes.
    uint64_t scratch_ops = 0;
    uint64_t position = 0;     ///< The next in the ring.
    uint64_t prepared = 0;     ///< The positions before this have their atomics' operands.
    std::deque<OpRange> busy;  ///< Posted to be checked, and not yet known to be.
    size_t requested = 0;      ///< The checker has been told of this many of those.
    Time last_request;
    uint64_t checked_here = 0;  ///< By `checker_`.
    uint64_t retired = 0;       ///< Operations that have left `busy`.
  };

  void count_posts(size_t qp);
  /// Tells the checker of full ranges, and with `all` of the last one too.
  void request_checks(size_t qp, bool all);
  void retire(size_t qp);
  void settle(size_t qp);
  uint64_t free_slots(const Queue& queue) const;
  void refill_allowance();
  uint64_t aim_at_scratch(size_t qp);
  uint64_t aim_at_ring(size_t qp, Aim aim, uint64_t most);
  void point(Stream& stream, SlotMap::Row row, const BufferLayout& layout, uint64_t slot) const;
  size_t atomic_index(size_t qp, uint64_t slot) const {
    return qp * (map_.scratch.slots + map_.ring_slots()) + slot;
  }
  AtomicSlot& ring_atomic(size_t qp, uint64_t position) {
    return atomics_[atomic_index(qp, map_.scratch.slots + position % map_.ring_slots())];
  }

  const JobContext& context_;
  Session& session_;
  OpSpec spec_;
  const SlotMap& map_;
  Poster& poster_;
  const Region& local_;
  bool singly_;
  bool checks_all_;
  bool waits_for_slots_;  ///< Whether a full ring stops the sender.
  uint64_t longest_range_;
  std::vector<Queue> queues_;
  std::vector<AtomicSlot> atomics_;

  CheckBudget check_budget_;
  CheckBudget operand_budget_;
  std::optional<Checker> checker_;  ///< Where this end checks, and not the target.
  double target_rate_ = INFINITY;
  double allowance_ = 0;  ///< Operations that may be checked now.
  bool checking_ = true;
  Time refilled_;
};

}  // namespace uctool
