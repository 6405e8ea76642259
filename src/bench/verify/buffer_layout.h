#pragma once

#include <cstdint>
#include <string>

#include "base/random.h"
#include "bench/run/job.h"
#include "bench/verify/pattern.h"
#include "transport/loops/operation.h"
#include "transport/memory/buffer.h"

namespace uctool {

/// Where operations lie in a buffer: banks, each with a row of slots for every QP, between guard bytes.
/// Both ends lay their buffers out alike.
struct BufferLayout {
  static constexpr uint64_t kGuard = 4096;

  uint64_t size = 0;  ///< Of an operation.
  uint64_t stride = 0;
  uint64_t slots = 1;  ///< In a row.
  uint64_t qps = 1;
  uint64_t banks = 1;
  uint64_t start = kGuard;

  uint64_t offset(uint64_t bank, uint64_t qp, uint64_t slot) const {
    return start + ((bank * qps + qp) * slots + slot) * stride;
  }
  uint64_t bank_bytes() const { return qps * slots * stride; }
  /// The slots in each row, if a bank is to fit in so many bytes.
  uint64_t slots_in(uint64_t bytes) const { return bytes / stride / qps; }
  /// The size of the buffer. Throws a Fault::kMisuse past 64 TiB.
  uint64_t bytes() const;
};

/// One sweep over a BufferLayout's slots: numbered operations, from which either end can work out every byte.
struct HeapSweep {
  BufferLayout layout;
  std::string op;
  uint64_t seed = 0;
  uint64_t number = 0;
  uint64_t count = 0;  ///< Operations, shared evenly between the QPs.

  uint64_t count_on(uint64_t qp) const { return share(count, qp, layout.qps); }
  uint64_t offset(uint64_t qp, uint64_t slot) const { return layout.offset(0, qp, slot); }
  /// The pattern of a transfer, or the word that an atomic finds.
  uint64_t key(uint64_t qp, uint64_t slot) const { return derive(qp_seed(seed, qp), operation(slot)); }
  uint64_t operation(uint64_t slot) const { return number * layout.slots + slot; }
  std::string name(uint64_t qp, uint64_t slot) const {
    return name_operation(op, operation(slot), qp, layout.qps);
  }

  static uint64_t qp_seed(uint64_t seed, uint64_t qp) { return seed + (qp << 48); }

  /// Calls `visit(qp, slot)` for each operation.
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint64_t qp = 0; qp < layout.qps; ++qp) {
      for (uint64_t slot = 0, end = count_on(qp); slot < end; ++slot) visit(qp, slot);
    }
  }

  /// Throws a Fault::kBroke unless the sweep, which may be a peer's, lies within `bytes`.
  void require_fit(uint64_t bytes) const;
  void fill(const Buffer& buffer) const;
  /// What each slot should hold afterwards: its pattern, or what its atomic makes of that.
  void fill_outcome(std::byte* buffer) const;
  /// The error for a mismatch at an offset in the buffer.
  Error blame(Mismatch mismatch) const;
};

/// An atomic on `word`, with operands from the random bits of `dice`. Half of the compare-swaps succeed.
inline Atomic atomic_for(AtomicOp op, uint64_t bytes, uint64_t word, uint64_t dice) {
  const uint64_t operand = scramble(dice);
  const uint64_t one_bit = uint64_t{1} << ((dice >> 1) & (8 * bytes - 1));
  return {op, static_cast<uint8_t>(bytes), operand, (dice & 1) != 0 ? word : word ^ one_bit};
}

}  // namespace uctool
