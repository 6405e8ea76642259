#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "transport/core/operation.h"

namespace uctool {

/// What a transport does natively. The protocol layer emulates whatever is missing here.
struct Caps {
  static constexpr size_t kUnlimited = size_t{1} << 62;
  static constexpr uint16_t kAllAtomics = (1U << (2 * kAtomicOps.size())) - 1;

  /// The largest single operation, headers of am_short and am_zcopy included. 0 means absent.
  std::array<std::array<size_t, kLayoutNames.size()>, kTransferNames.size()> limits{};
  size_t max_iov = 1;       ///< Entries in a zcopy scatter list.
  size_t max_header = 0;    ///< The longest header of am_zcopy.
  size_t zcopy_from = 0;    ///< The size from which zcopy beats bcopy, for put and am.
  uint16_t atomics = 0;     ///< One atomic_bit() for each native atomic.
  bool gpu_copies = false;  ///< The endpoints are GpuEndpoints, which the transport's timed loops do not fit.
  bool one_sided = false;   ///< The target's CPU has no part in native puts, gets and atomics.
  bool mapped = false;      ///< The peer's memory is at RemoteKey::base here, and a post is a copy.

  /// Leaves puts and gets to the protocol layer, whose messages can be staged.
  void drop_puts_and_gets() {
    for (const Transfer transfer : {Transfer::kPut, Transfer::kGet})
      limits[static_cast<size_t>(transfer)] = {};
  }

  size_t& limit(Transfer t, Layout l) { return limits[static_cast<size_t>(t)][static_cast<size_t>(l)]; }
  size_t limit(Transfer t, Layout l) const { return limits[static_cast<size_t>(t)][static_cast<size_t>(l)]; }
  bool native(Transfer t, Layout l) const { return limit(t, l) != 0; }
  bool native(AtomicOp op, size_t bytes) const { return (atomics & atomic_bit(op, bytes)) != 0; }

  static constexpr uint16_t atomic_bit(AtomicOp op, size_t bytes) {
    return static_cast<uint16_t>(1U << (2 * static_cast<unsigned>(op) + (bytes == 8 ? 1 : 0)));
  }

  /// The fastest layout for a size: inline where it fits, else in place, unless copying is cheaper.
  Layout best_layout(Transfer transfer, size_t size) const {
    if (native(transfer, Layout::kShort) && size <= limit(transfer, Layout::kShort)) return Layout::kShort;
    const bool copy =
        transfer != Transfer::kGet && size < zcopy_from && size <= limit(transfer, Layout::kBcopy);
    return copy ? Layout::kBcopy : Layout::kZcopy;
  }
};

}  // namespace uctool
