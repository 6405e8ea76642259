#pragma once

#include "transport/verbs/reliable/send_tracker.h"

namespace uctool {

/// An address in a peer's registered memory.
struct RemoteAddress {
  uint64_t address;
  uint32_t rkey;
};

/// A send queue with its tracker.
///
/// `Queue` writes WQEs. write_inline, write, read, atomic, send_inline and send each return a `Request`, and
/// fence() marks the next. signal() asks for a request's CQE, and ring() rings the doorbell for a lone one.
/// hold() keeps one back, last_held() is the latest of those, and ring_doorbell_for_held() posts them all.
/// Ringing returns 0 or errno. kInlineWithGather says whether send_after_inline() exists.
template <class Queue>
struct TxQueue : SendTracker {
  /// An operation that is being posted. It lives in registers, whereas the compiler must load the TxQueue's
  /// members again after each store to a WQE.
  struct Post {
    TxQueue& tx_queue;
    uint32_t number;
    bool awaited;            ///< It, or a later WQE of its doorbell, must be signalled.
    bool own_entry = false;  ///< It must be signalled itself.
    typename Queue::Request request{};

    [[gnu::always_inline]] SendRecord& track(Completion* completion, SendRecord::Reply reply) noexcept {
      awaited = true;
      return tx_queue.track(number, completion, reply);
    }
  };

  /// Rings the doorbell for a post outside any batch. Returns 0 or errno, as the next two do. With
  /// `all_awaited` every post is signalled, so the distance to the next signal is not tracked.
  [[gnu::always_inline]] int submit_alone(const Post& post, bool all_awaited) noexcept {
    set_posted(post.number);
    if (post.awaited || post.own_entry || signal_due(post.number)) {
      if (!all_awaited) note_signal(post.number);
      queue.signal(post.request, post.number);
    }
    return queue.ring(post.request);
  }

  /// Holds a post back, and rings the doorbell only if it fills the batch.
  [[gnu::always_inline]] int submit_batched(const Post& post) noexcept {
    if (post.own_entry) [[unlikely]] {
      queue.signal(post.request, post.number);
    }
    set_posted(post.number);
    if (post.awaited) want_signal(post.number);
    queue.hold(post.request);
    return --batch_room == 0 ? ring_doorbell_for_held() : 0;
  }

  [[gnu::always_inline]] int ring_doorbell_for_held() noexcept {
    if (signal_due(posted())) {
      note_signal(posted());
      queue.signal(queue.last_held(), posted());
    }
    const bool lone = held() == 1;
    batch_room = batch();
    return queue.ring_doorbell_for_held(lone);
  }

  /// The posts that wait for a doorbell.
  uint32_t held() const noexcept { return batch() - batch_room; }

  Queue queue;
  uint32_t batch_room = batch();
};

}  // namespace uctool
