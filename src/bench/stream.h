#pragma once

#include <cstdint>

#include "bench/operation.h"
#include "transport/protocol/link.h"

namespace uctool {

/// The operands and the reply of one slot's atomic.
struct AtomicSlot {
  uint64_t operand = 0;
  uint64_t compare = 0;
  uint64_t fetched = 0;
};

struct Stream;

/// Posts up to `count` operations of a stream, and returns how many were accepted. This is the timed loop,
/// and the only code that is compiled for each transport.
using Burst = uint32_t (*)(Stream& stream, uint32_t count) noexcept;

/// Operations of one kind on one link, going round a row of slots.
struct Stream {
  Link* link = nullptr;
  Burst burst = nullptr;
  const RemoteKey* key = nullptr;
  Iov local;            ///< The first slot.
  uint64_t remote = 0;  ///< Its offset under the key.
  uint64_t stride = 0;
  uint32_t slots = 1;
  uint32_t slot = 0;  ///< The next.
  AmId id = 0;

  Atomic atomic;  ///< The operation and width; the operands are each slot's, plus `bias` for a swap.
  AtomicSlot* atomics = nullptr;
  uint64_t bias = 0;
  uint64_t bias_step = 0;  ///< Added after each lap.

  bool counted = true;  ///< Whether `in_flight` is given to the operations; else only a flush ends them.
  Completion in_flight;
  Status refusal = Status::kOk;  ///< Why the last burst stopped short.
};

/// The loop for an operation. It calls the transport directly where one call does it, else the link.
Burst find_burst(const Link& link, std::string_view transport, const Op& op, Layout layout, uint64_t size);

}  // namespace uctool
