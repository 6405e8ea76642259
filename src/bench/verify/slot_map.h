#pragma once

#include <string>
#include <vector>

#include "bench/verify/buffer_layout.h"

namespace uctool {

/// Operations of one QP that follow each other, both in the pass and in the ring.
struct OpRange {
  uint64_t position = 0;  ///< Of the first, among the QP's operations that went to the ring.
  uint64_t number = 0;    ///< Of the first, among all of the QP's operations. Errors name this.
  uint64_t count = 0;
};

/// Where the operations of a pass land, and what each must leave there. Both ends have the same map.
///
/// The source buffer holds one long pattern, and is never written again. An operation that will be checked
/// goes to the next slot of a ring, and reads the pattern from another offset than the slot's previous
/// operation did, so that lost, stale and misplaced bytes all show. The others go round a few scratch slots.
struct SlotMap {
  /// The source of a row moves by a cache line each time, over this many places. With 32, the first byte of
  /// a line would repeat.
  static constexpr uint64_t kShifts = 31;
  static constexpr uint64_t kShiftBytes = 64;
  /// The operand of every scratch atomic: odd, and with bits set in both halves.
  static constexpr uint64_t kScratchOperand = 0x5851f42d4c957f2d;

  /// The offsets of a row's first slot.
  struct Row {
    uint64_t source;
    uint64_t destination;
  };

  std::string op;
  uint64_t seed = 0;
  BufferLayout scratch;  ///< One bank, which may have no slots.
  BufferLayout ring;     ///< A bank for each row, if there are any. It lies behind the scratch slots.
  /// Whether the ring is the user's working set. Then unchecked operations go round it too, and the source is
  /// as large.
  bool working_set = false;

  /// The ring's slots on each QP.
  uint64_t ring_slots() const { return ring.banks * ring.slots; }
  uint64_t source_bytes() const;
  uint64_t destination_bytes() const { return ring.bytes(); }
  /// Throws a Fault::kBroke unless the map, which may be a peer's, is sound and fits these.
  void require_fit(uint64_t qps, uint64_t bytes) const;

  /// The row that holds a position.
  Row row(uint64_t qp, uint64_t position) const;
  /// The key of the source's pattern, from an offset that is a multiple of 8.
  uint64_t pattern_at(uint64_t source_offset) const { return seed + source_offset / 8 * kPatternStep; }

  /// The word that the atomic at a position finds, and that atomic.
  uint64_t word(uint64_t qp, uint64_t position) const {
    return derive(HeapSweep::qp_seed(seed, qp), position);
  }
  Atomic atomic(AtomicOp kind, uint64_t word) const { return atomic_for(kind, ring.size, word, ~word); }
  /// A scratch word after so many atomics. Each lap of a swap writes a new value, which the next lap of a
  /// compare-swap expects, and the others repeat one operand. So no lap need be replayed.
  uint64_t scratch_word(AtomicOp kind, uint64_t qp, uint64_t slot, uint64_t laps) const;

  /// Throws a Fault::kCorrupt unless the range's slots hold what its operations should have left. Of a single
  /// operation it looks only at `length` bytes from `from`. An atomic's word is reset for the slot's next
  /// use. `gpu` is the buffer, if `destination` is only the CPU's copy of it.
  void check(std::byte* destination, const Buffer* gpu, uint64_t qp, const OpRange& range, uint64_t from,
             uint64_t length) const;
  /// Readies the destination for a pass.
  void reset(const Buffer& destination) const;
  /// After a pass in which so many operations of each QP went to scratch slots: throws a Fault::kCorrupt
  /// unless those slots are right, and the bytes around every slot untouched.
  void audit(const Buffer& destination, const std::vector<uint64_t>& scratch_ops) const;
  /// What errors call the last of so many operations that went to a scratch slot.
  std::string name_scratch(uint64_t qp, uint64_t slot, uint64_t laps) const;
};

}  // namespace uctool
