#pragma once

#include <array>

#include "transport/verbs/reliable/reliable_iface.h"
#include "transport/verbs/reliable/tx_queue.h"

namespace uctool {

/// The operations of a reliable endpoint, for any kind of send queue. `Self` provides:
///  - `TxQueue<Queue>* claim()`: a TxQueue with room for one more operation of this endpoint, or null;
///  - `TxQueue<Queue>* tx_queue()`: the TxQueue that holds this endpoint's outstanding operations, or null;
///  - `bool has_turn()`: whether claim() need look no further than tx_queue();
///  - `kAwaitsAll`: whether every doorbell needs a CQE.
template <class Self, class Queue>
class ReliablePoster : public ReliableEndpoint {
 public:
#define UCTOOL_POST [[gnu::always_inline]] Status

  UCTOOL_POST put_short(const std::byte* data, size_t length, uint64_t offset,
                        const RemoteKey& key) noexcept final {
    const Iov iov = source_iov(data, length);
    return post(
        Transfer::kPut, Layout::kShort, length, [&](Post & op) __attribute__((always_inline)) {
          op.request = op.tx_queue.queue.write_inline(iov, at(key, offset));
          return Status::kOk;
        });
  }

  UCTOOL_POST put_bcopy(IovList iov, uint64_t offset, const RemoteKey& key) noexcept final {
    const size_t length = total_length(iov);
    return post(Transfer::kPut, Layout::kBcopy, length, [&](Post& op) {
      const Iov bounce = borrow(op, length, nullptr);
      if (bounce.data == nullptr) return Status::kNoResource;
      gather(bounce.data, iov);
      op.request = op.tx_queue.queue.write({&bounce, 1}, at(key, offset));
      return Status::kOk;
    });
  }

  UCTOOL_POST put_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                        Completion* completion) noexcept final {
    if (iov.size() > caps_.max_iov) return Status::kInvalid;
    return post(
        Transfer::kPut, Layout::kZcopy, total_length(iov), [&](Post & op) __attribute__((always_inline)) {
          op.request = op.tx_queue.queue.write(iov, at(key, offset));
          return await(op, completion);
        });
  }

  UCTOOL_POST get_bcopy(std::byte* data, size_t length, uint64_t offset, const RemoteKey& key,
                        Completion* completion) noexcept final {
    return post(Transfer::kGet, Layout::kBcopy, length, [&](Post& op) {
      const Iov bounce = borrow(op, length, completion, data);
      if (bounce.data == nullptr) return Status::kNoResource;
      op.request = op.tx_queue.queue.read({&bounce, 1}, at(key, offset));
      expect_reply(op, length);
      return hold(completion);
    });
  }

  UCTOOL_POST get_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                        Completion* completion) noexcept final {
    if (iov.size() > caps_.max_iov) return Status::kInvalid;
    return post(
        Transfer::kGet, Layout::kZcopy, total_length(iov), [&](Post & op) __attribute__((always_inline)) {
          op.request = op.tx_queue.queue.read(iov, at(key, offset));
          const Status status = await(op, completion);
          expect_reply(op, total_length(iov));
          return status;
        });
  }

  UCTOOL_POST atomic(const Atomic& atomic, uint64_t offset, const RemoteKey& key, uint64_t* result,
                     Completion* completion) noexcept final {
    if (!atomic.fits(key.base + offset)) return Status::kInvalid;
    if (!caps_.native(atomic.op, atomic.bytes)) return Status::kUnsupported;
    return post([&](Post & op) __attribute__((always_inline)) {
      const Iov reply =
          result != nullptr ? op.tx_queue.reply_word(op.number, atomic.bytes) : iface_.discard(atomic.bytes);
      op.request = op.tx_queue.queue.atomic(
          atomic, reply, {key.atomic_base + offset, static_cast<uint32_t>(key.atomic_key)});
      if (key.atomic_key != key.key) [[unlikely]] {
        iface_.count_indirect_atomic();
      }
      if (result == nullptr) return Status::kOk;
      op.track(completion, iface_.atomic_reply(atomic.bytes)).destination = result;
      const Status status = hold(completion);
      expect_reply(op, atomic.bytes);
      return status;
    });
  }

  UCTOOL_POST am_short(AmId id, uint64_t header, const std::byte* data, size_t length) noexcept final {
    return post_message(
        id, Layout::kShort, sizeof header + length, [&](Post & op) __attribute__((always_inline)) {
          op.request = op.tx_queue.queue.send_inline(
              take_header(id), sizeof header + length, [&](std::byte * to) __attribute__((always_inline)) {
                store(to, header);
                if (length != 0) copy_bytes(to + sizeof header, data, length);
              });
          return Status::kOk;
        });
  }

  UCTOOL_POST am_short_iov(AmId id, IovList iov) noexcept final {
    const size_t length = total_length(iov);
    return post_message(id, Layout::kShortIov, length, [&](Post& op) {
      op.request =
          op.tx_queue.queue.send_inline(take_header(id), length, [&](std::byte* to) { gather(to, iov); });
      return Status::kOk;
    });
  }

  UCTOOL_POST am_bcopy(AmId id, IovList iov) noexcept final {
    return post_message(id, Layout::kBcopy, total_length(iov),
                        [&](Post& op) { return send_bounced(op, id, iov, {}, nullptr); });
  }

  UCTOOL_POST am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept final {
    if (iov.size() > caps_.max_iov || header.length > caps_.max_header) return Status::kInvalid;
    return post_message(id, Layout::kZcopy, header.length + total_length(iov), [&](Post& op) {
      if constexpr (Queue::kInlineWithGather) {
        op.request = op.tx_queue.queue.send_after_inline(take_header(id), header, iov);
        return await(op, completion);
      } else {
        return accepted(send_bounced(op, id, {&header, 1}, iov, completion)) ? hold(completion)
                                                                             : Status::kNoResource;
      }
    });
  }

#undef UCTOOL_POST

  /// Writes and sends are ordered already. The fence bit holds the next WQE, of whatever kind, until earlier
  /// reads and atomics have finished.
  void fence() noexcept final {
    if (TxQueue<Queue>* tx_queue = self().tx_queue()) tx_queue->queue.fence();
  }

  /// Flushes with an RDMA read. An ACK says only that the peer's NIC has the data, whereas a read cannot be
  /// answered until that NIC's earlier writes have reached memory.
  Status flush(Completion* completion) noexcept final {
    if (failed(status())) return status();
    push();
    if (TxQueue<Queue>* tx_queue = self().tx_queue()) leave(*tx_queue);
    if (!unflushed_ && flushing_.count == 0) return Status::kOk;
    if (!unflushed_ && completion == nullptr) return Status::kInProgress;
    const Status status = post([&](Post& op) {
      const Iov byte = iface_.discard(1);
      op.request = op.tx_queue.queue.read({&byte, 1}, {peer_.flush_address, peer_.flush_rkey});
      flushed_ = op.number;
      unflushed_ = false;
      (void)await(op, &flushing_);
      return await(op, completion);
    });
    push();
    return status;
  }

  [[gnu::always_inline]] void push() noexcept final {
    if (TxQueue<Queue>* tx_queue = self().tx_queue(); tx_queue != nullptr && tx_queue->held() != 0)
      check(tx_queue->ring_doorbell_for_held());
  }

  /// Whether the next post will ring at once, and needs none of the rare steps. A caller that has tested this
  /// gets the post compiled without them.
  [[gnu::always_inline]] bool posts_alone() noexcept {
    return !corked() && self().has_turn() && self().tx_queue()->queue.usually_plain();
  }
  /// Tells the compiler that a Batch is open, so that posts are compiled without the unbatched path.
  [[gnu::always_inline]] void assume_batch() const noexcept {
    if (!corked()) __builtin_unreachable();
  }

 protected:
  using ReliableEndpoint::ReliableEndpoint;

  /// A `Self` that changes TxQueues calls these, so that flush() knows whether it has posted since the last
  /// flush.
  void enter(const TxQueue<Queue>& tx_queue) noexcept { flushed_ = tx_queue.posted(); }
  void leave(const TxQueue<Queue>& tx_queue) noexcept { unflushed_ |= tx_queue.posted() != flushed_; }
  /// Makes the next flush() go to the peer, though nothing was posted.
  void mark_unflushed() noexcept { unflushed_ = true; }

 private:
  using Reply = SendRecord::Reply;
  using Post = typename TxQueue<Queue>::Post;

  Self& self() noexcept { return static_cast<Self&>(*this); }
  static RemoteAddress at(const RemoteKey& key, uint64_t offset) noexcept {
    return {key.base + offset, static_cast<uint32_t>(key.key)};
  }

  /// `write` sets the request of a Post, or returns kNoResource having changed nothing.
  template <class Write>
  [[gnu::always_inline]] Status post(Write write) noexcept {
    if (status() != Status::kOk) [[unlikely]] {
      return status();
    }
    TxQueue<Queue>* tx_queue = self().claim();
    if (tx_queue == nullptr) [[unlikely]] {
      return Status::kNoResource;
    }
    const bool alone = !corked();
    Post op{*tx_queue, tx_queue->posted() + 1, Self::kAwaitsAll};
    const Status status = write(op);
    if (status == Status::kNoResource) return status;
    check(alone ? tx_queue->submit_alone(op, Self::kAwaitsAll) : tx_queue->submit_batched(op));
    return status;
  }

  template <class Write>
  [[gnu::always_inline]] Status post(Transfer transfer, Layout layout, size_t length, Write write) noexcept {
    if (length > caps_.limit(transfer, layout)) [[unlikely]] {
      return caps_.native(transfer, layout) ? Status::kInvalid : Status::kUnsupported;
    }
    return post(write);
  }

  template <class Write>
  [[gnu::always_inline]] Status post_message(AmId id, Layout layout, size_t length, Write write) noexcept {
    if (id >= kAmIds) return Status::kInvalid;
    if (layout == Layout::kShortIov && !caps_.native(Transfer::kAm, layout)) return Status::kUnsupported;
    return post(
        Transfer::kAm, layout, length, [&](Post & op) __attribute__((always_inline)) {
          if (credits_ == 0) return Status::kNoResource;
          const Status status = write(op);
          if (status != Status::kNoResource) --credits_;
          return status;
        });
  }

  [[gnu::always_inline]] void check(int code) noexcept {
    if (code != 0) refused(code);
  }
  [[gnu::cold, gnu::noinline]] void refused(int code) noexcept {
    (void)fail(Status::kIoError, call_failed("ibv_post_send", code).what());
  }

  /// Signals a read or atomic whose reply fits in a CQE, since only a signalled WQE gets scatter-to-CQE.
  [[gnu::always_inline]] void expect_reply(Post& op, size_t length) noexcept {
    op.own_entry = length - 1 < iface_.max_inline_reply();
  }

  [[gnu::always_inline]] static Status await(Post& op, Completion* completion) noexcept {
    if (completion != nullptr) op.track(completion, Reply::kNone);
    return hold(completion);
  }

  /// A bounce buffer that goes back when the operation ends; its data is null if there is none. With a
  /// `destination` it then holds a reply.
  [[gnu::always_inline]] Iov borrow(Post& op, size_t length, Completion* completion,
                                    std::byte* destination = nullptr) noexcept {
    BufferPool& pool = iface_.buffers_for(length);
    if (pool.empty()) return {};
    const Iov bounce = pool.take(length);
    SendRecord& record = op.track(completion, destination != nullptr ? Reply::kBytes : Reply::kBounce);
    record.destination = destination;
    record.pool = &pool;
    record.bounce = bounce.data;
    record.length = static_cast<uint32_t>(length);
    return bounce;
  }

  /// Sends the transport header and a copy of `copied`, followed by `in_place`.
  Status send_bounced(Post& op, AmId id, IovList copied, IovList in_place, Completion* completion) noexcept {
    std::array<Iov, kMaxIov + 1> all;
    all[0] = borrow(op, sizeof(AmHeader) + total_length(copied), completion);
    if (all[0].data == nullptr) return Status::kNoResource;
    store(all[0].data, take_header(id));
    gather(all[0].data + sizeof(AmHeader), copied);
    std::copy(in_place.begin(), in_place.end(), all.begin() + 1);
    op.request = op.tx_queue.queue.send({all.data(), in_place.size() + 1});
    return Status::kOk;
  }

  void send_credits() noexcept final {
    (void)post([&](Post& op) { return send_bounced(op, AmHeader::kCreditsOnly, {}, {}, nullptr); });
  }

  uint32_t flushed_ = 0;  ///< TxQueue::posted() at the last flush or enter().
  bool unflushed_ = false;
  Completion flushing_;
};

}  // namespace uctool
