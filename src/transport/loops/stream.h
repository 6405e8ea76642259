#pragma once

#include <cstdint>

#include "transport/loops/operation.h"
#include "transport/protocol/connection.h"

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
using PostLoop = uint32_t (*)(Stream& stream, uint32_t count) noexcept;

/// Operations of one kind on one connection, cycling through equally spaced slots of a buffer.
struct Stream {
  Connection* connection = nullptr;
  PostLoop post_loop = nullptr;
  const RemoteKey* key = nullptr;
  Iov local;            ///< The first slot.
  uint64_t remote = 0;  ///< The first slot's offset in the remote buffer.
  uint64_t stride = 0;
  uint32_t slots = 1;
  uint32_t slot = 0;  ///< The slot of the next operation.
  AmId id = 0;

  Atomic atomic;  ///< The operation and width; the operands are each slot's, plus `bias` for a swap.
  AtomicSlot* atomics = nullptr;
  uint64_t bias = 0;
  uint64_t bias_step = 0;  ///< Added to `bias` after each pass over the slots.

  bool counted = true;  ///< Whether `in_flight` is given to the operations; else only a flush ends them.
  Completion in_flight;
  Status refusal = Status::kOk;  ///< Why `post_loop` last stopped short.
};

using LoopSelector = PostLoop (*)(const Op& op, Layout layout, uint64_t size);

/// The loops that post through a Connection, which fragments and emulates.
PostLoop select_connection_loop(const Op& op, Layout layout, uint64_t size);
/// One of the transport's `native` loops if one post does the operation, or else one of the Connection's.
PostLoop find_post_loop(const Connection& connection, LoopSelector native, const Op& op, Layout layout,
                        uint64_t size);

}  // namespace uctool
