#pragma once

#include <type_traits>

#include "transport/loops/stream.h"
#include "transport/protocol/native.h"

// The timed loops. `Port` is Connection, or a final endpoint type: each transport instantiates select() for
// its own in a file named *_loops.cc, so that its posts are inlined.
namespace uctool::loops {

template <class Port>
inline constexpr bool kIsConnection = std::is_same_v<Port, Connection>;

/// Whether the endpoint's posts compile to less once the compiler knows if they are in a batch.
template <class Port>
concept TakesHints = requires(Port& port) {
  port.posts_alone();
  port.assume_batch();
};

/// Calls `post(port, key, slot, completion)` for each operation. With `kAlone`, as in a latency test, there
/// is one operation, and so no loop and no batch.
template <class Port, bool kAlone, class Post>
[[gnu::always_inline]] inline uint32_t loop(Stream& stream, uint32_t count, Post post) noexcept {
  using Wire = std::conditional_t<kIsConnection<Port>, Endpoint, Port>;
  auto& endpoint = static_cast<Wire&>(stream.connection->endpoint());
  Completion* completion = __builtin_expect(stream.counted, true) ? &stream.in_flight : nullptr;
  // Payload stores may alias anything, so the loop uses a local copy of the key, which they cannot.
  const RemoteKey own_key{*stream.key, nullptr};
  const auto post_slot = [&](uint32_t slot) __attribute__((always_inline)) {
    Status status = Status::kOk;
    if constexpr (kIsConnection<Port>) {
      status = post(*stream.connection, *stream.key, slot, completion);
    } else {
      status = post(endpoint, kAlone ? *stream.key : own_key, slot, completion);
    }
    if (accepted(status)) [[likely]] {
      return true;
    }
    stream.refusal = status;
    return false;
  };

  if constexpr (kAlone) {
    return post_slot(0) ? 1 : 0;
  } else {
    const Batch batch(endpoint);
    uint32_t posted = 0;
    while (posted != count) {
      const uint32_t first = stream.slot;
      const uint32_t end = first + std::min(count - posted, stream.slots - first);
      for (uint32_t slot = first; slot != end; ++slot) {
        if constexpr (TakesHints<Port>) endpoint.assume_batch();
        if (post_slot(slot)) [[likely]] {
          continue;
        }
        stream.slot = slot;
        return posted + slot - first;
      }
      posted += end - first;
      stream.slot = end == stream.slots ? 0 : end;
      if (end == stream.slots) stream.bias += stream.bias_step;
    }
    return posted;
  }
}

/// With `kWord` the compiler knows that the length is 8.
template <class Port, Transfer kTransfer, Layout kLayout, bool kWord>
struct Transfers {
  template <bool kAlone>
  [[gnu::always_inline]] static uint32_t run(Stream& stream, uint32_t count) noexcept {
    return loop<Port, kAlone>(
        stream, count, [
          local = stream.local, remote = stream.remote, stride = stream.stride, id = stream.id
        ](Port & port, const RemoteKey& key, uint32_t slot, Completion* done) __attribute__((always_inline)) {
          const Iov one{local.data + slot * stride, kWord ? sizeof(uint64_t) : local.length, local.lkey};
          const IovList iov(&one, 1);
          const uint64_t offset = remote + slot * stride;
          if constexpr (kIsConnection<Port>) {
            if (kTransfer == Transfer::kPut) return port.put(kLayout, iov, offset, key, done);
            if (kTransfer == Transfer::kGet) return port.get(kLayout, iov, offset, key, done);
            return port.send(kLayout, id, {}, iov, done);
          } else if constexpr (kTransfer == Transfer::kPut) {
            return native::put(port, kLayout, iov, offset, key, done);
          } else if constexpr (kTransfer == Transfer::kGet) {
            return native::get(port, kLayout, iov, offset, key, done);
          } else {
            return native::send(port, kLayout, id, {}, iov, done);
          }
        });
  }
};

/// With `kAdd` the compiler knows that the operation is a 64-bit add, which repeats its operand and has no
/// bias.
template <class Port, bool kFetch, bool kAdd>
struct Atomics {
  template <bool kAlone>
  [[gnu::always_inline]] static uint32_t run(Stream& stream, uint32_t count) noexcept {
    const uint32_t posted = loop<Port, kAlone>(
        stream, count, [
          &stream, kind = stream.atomic, slots = stream.atomics, remote = stream.remote,
          stride = stream.stride
        ](Port & port, const RemoteKey& key, uint32_t slot, Completion* done) __attribute__((always_inline)) {
          AtomicSlot& values = slots[slot];
          const Atomic atomic =
              kAdd ? Atomic{AtomicOp::kAdd, 8, values.operand}
                   : Atomic{kind.op, kind.bytes, values.operand + stream.bias, values.compare + stream.bias};
          return port.atomic(atomic, remote + slot * stride, key, kFetch ? &values.fetched : nullptr, done);
        });
    if (kAlone && !kAdd && posted != 0) stream.bias += stream.bias_step;
    return posted;
  }
};

template <class Port, class Loop>
[[gnu::noinline]] uint32_t run_batched(Stream& stream, uint32_t count) noexcept {
  return Loop::template run<false>(stream, count);
}

template <class Port, class Loop>
[[gnu::noinline]] uint32_t run_alone(Stream& stream) noexcept {
  if constexpr (TakesHints<Port>) {
    if (!static_cast<Port&>(stream.connection->endpoint()).posts_alone()) [[unlikely]] {
      return run_batched<Port, Loop>(stream, 1);
    }
  }
  return Loop::template run<true>(stream, 1);
}

template <class Port, class Loop>
uint32_t post_loop(Stream& stream, uint32_t count) noexcept {
  return count == 1 && stream.slots == 1 ? run_alone<Port, Loop>(stream)
                                         : run_batched<Port, Loop>(stream, count);
}

template <class Port, Transfer kTransfer, Layout kLayout, bool kWord = false>
inline constexpr PostLoop kTransfers = post_loop<Port, Transfers<Port, kTransfer, kLayout, kWord>>;

/// Operations on one 64-bit word are the ones whose rates get quoted, so they have loops of their own.
template <class Port>
PostLoop select(const Op& op, Layout layout, uint64_t size) {
  using enum Layout;
  using enum Transfer;
  if constexpr (!kIsConnection<Port>) {
    if (size == sizeof(uint64_t)) {
      if (op.is(kPut) && layout == kShort) return kTransfers<Port, kPut, kShort, true>;
      if (op.is(kGet) && layout == kZcopy) return kTransfers<Port, kGet, kZcopy, true>;
      if (op.is(kAm) && layout == kShort) return kTransfers<Port, kAm, kShort, true>;
      if (!op.transfer && op.atomic == AtomicOp::kAdd)
        return op.fetches() ? post_loop<Port, Atomics<Port, true, true>>
                            : post_loop<Port, Atomics<Port, false, true>>;
    }
  }
  if (!op.transfer)
    return op.fetches() ? post_loop<Port, Atomics<Port, true, false>>
                        : post_loop<Port, Atomics<Port, false, false>>;
  constexpr PostLoop kTable[3][4] = {
      {kTransfers<Port, kPut, kShort>, nullptr, kTransfers<Port, kPut, kBcopy>,
       kTransfers<Port, kPut, kZcopy>},
      {nullptr, nullptr, kTransfers<Port, kGet, kBcopy>, kTransfers<Port, kGet, kZcopy>},
      {kTransfers<Port, kAm, kShort>, kTransfers<Port, kAm, kShortIov>, kTransfers<Port, kAm, kBcopy>,
       kTransfers<Port, kAm, kZcopy>}};
  return kTable[static_cast<size_t>(*op.transfer)][static_cast<size_t>(layout)];
}

}  // namespace uctool::loops
