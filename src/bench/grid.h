#pragma once

#include <cstdint>
#include <string>

#include "bench/job.h"
#include "bench/operation.h"
#include "bench/pattern.h"
#include "bench/random.h"
#include "transport/memory/buffer.h"

namespace uctool {

/// Where operations lie in a buffer: banks, each with a row of slots for every link, between guard bytes.
/// Both ends lay their buffers out alike.
struct Grid {
  static constexpr uint64_t kGuard = 4096;

  uint64_t size = 0;  ///< Of an operation.
  uint64_t stride = 0;
  uint64_t slots = 1;  ///< In a row.
  uint64_t links = 1;
  uint64_t banks = 1;
  uint64_t start = kGuard;

  uint64_t offset(uint64_t bank, uint64_t link, uint64_t slot) const {
    return start + ((bank * links + link) * slots + slot) * stride;
  }
  uint64_t bank_bytes() const { return links * slots * stride; }
  /// The slots in each row, if a bank is to fit in so many bytes.
  uint64_t slots_in(uint64_t bytes) const { return bytes / stride / links; }
  /// The size of the buffer. Throws a Fault::kMisuse if that is absurd.
  uint64_t bytes() const;
};

/// One sweep over a grid's slots: numbered operations, from which either end can work out every byte.
struct Round {
  Grid grid;
  std::string op;
  uint64_t seed = 0;
  uint64_t number = 0;
  uint64_t count = 0;  ///< Operations, shared evenly between the links.

  uint64_t count_on(uint64_t link) const { return share(count, link, grid.links); }
  uint64_t offset(uint64_t link, uint64_t slot) const { return grid.offset(0, link, slot); }
  /// The pattern of a transfer, or the word that an atomic finds.
  uint64_t key(uint64_t link, uint64_t slot) const { return derive(link_seed(seed, link), operation(slot)); }
  uint64_t operation(uint64_t slot) const { return number * grid.slots + slot; }
  std::string name(uint64_t link, uint64_t slot) const {
    return name_operation(op, operation(slot), link, grid.links);
  }

  static uint64_t link_seed(uint64_t seed, uint64_t link) { return seed + (link << 48); }

  /// Calls `visit(link, slot)` for each operation.
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint64_t link = 0; link < grid.links; ++link) {
      for (uint64_t slot = 0, end = count_on(link); slot < end; ++slot) visit(link, slot);
    }
  }

  /// Throws a Fault::kBroke unless the round, which may be a peer's, lies within `bytes`.
  void require_fit(uint64_t bytes) const;
  void fill(const Buffer& buffer) const;
  /// What each slot should hold afterwards: its pattern, or what its atomic makes of that.
  void fill_outcome(std::byte* buffer) const;
  /// The error for a mismatch at an offset in the buffer.
  Error blame(Mismatch mismatch) const;
};

/// The atomic with random operands that goes with a word; half of the compare-swaps match it.
inline Atomic atomic_for(AtomicOp op, uint64_t bytes, uint64_t word, uint64_t dice) {
  const uint64_t operand = scramble(dice);
  const uint64_t one_bit = uint64_t{1} << ((dice >> 1) & (8 * bytes - 1));
  return {op, static_cast<uint8_t>(bytes), operand, (dice & 1) != 0 ? word : word ^ one_bit};
}

}  // namespace uctool
