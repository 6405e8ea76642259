#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/fifo.h"
#include "transport/verbs/device/buffer_pool.h"

namespace uctool {

/// What is left to do when an operation completes. A post writes only the fields that its `reply` needs.
struct alignas(64) SendRecord {
  /// kNone: nothing to copy. kBounce: free the bounce buffer. kBytes: copy it to `destination` first. The
  /// others: copy an atomic's reply word to `destination`, from that width and byte order.
  enum class Reply : uint8_t { kNone, kBounce, kBytes, kWord64, kBigEndianWord64, kWord32, kBigEndianWord32 };

  Completion* completion;
  uint32_t number;
  Reply reply;
  void* destination;
  BufferPool* pool;  ///< Where `bounce` goes back to.
  std::byte* bounce;
  uint32_t length;

  void give_back() const noexcept {
    if (reply == Reply::kBounce || reply == Reply::kBytes) pool->give(bounce);
  }
};

/// Counts the operations in one send queue, decides which WQEs are signalled, and finishes them. A send queue
/// completes in order, so one CQE finishes every operation up to its own.
class SendTracker {
 public:
  /// The most operations that share a doorbell and a CQE.
  static constexpr uint32_t kBatch = 32;

  /// The registered bytes that a tracker needs for the replies of atomics: a word for each operation.
  static size_t reply_bytes(uint32_t depth) noexcept { return std::bit_ceil(depth) * sizeof(uint64_t); }

  SendTracker(uint32_t depth, Iov replies)
      : limit_(depth),
        depth_(depth),
        // Two batches fit in any queue, so that the device has work while one is written; four in a deep one.
        batch_(std::clamp(std::max(std::min(depth / 2, kBatch / 2), depth / 4), 1U, kBatch)),
        reply_mask_(std::bit_ceil(depth) - 1),
        replies_(replies),
        records_(2 * size_t{depth}) {}

  bool has_room() const noexcept { return posted_ != limit_; }
  bool idle() const noexcept { return posted_ + depth_ == limit_; }
  /// The number of the last operation; it wraps.
  uint32_t posted() const noexcept { return posted_; }
  uint32_t batch() const noexcept { return batch_; }

  /// Opens an empty queue to posts, or closes it, as rdma_cm does until the QP is connected.
  void set_open(bool open) noexcept { limit_ = posted_ + (open ? depth_ : 0); }

  void set_posted(uint32_t number) noexcept { posted_ = number; }
  /// Attaches work to the operation that is being posted, which may have two such records.
  SendRecord& track(uint32_t number, Completion* completion, SendRecord::Reply reply) noexcept {
    SendRecord& record = records_.append();
    record.completion = completion;
    record.number = number;
    record.reply = reply;
    return record;
  }
  /// Where the device is to put the reply to an atomic.
  Iov reply_word(uint32_t number, size_t bytes) const noexcept {
    return {replies_.data + size_t{number & reply_mask_} * sizeof(uint64_t), bytes, replies_.lkey};
  }

  /// Whether `number`, the last operation of a doorbell, should be signalled.
  bool signal_due(uint32_t number) const noexcept { return static_cast<int32_t>(number - signal_at_) >= 0; }
  void want_signal(uint32_t number) noexcept { signal_at_ = number; }
  void note_signal(uint32_t number) noexcept { signal_at_ = number + batch_; }

  /// Finishes the operations up to and including `number`.
  void complete(uint32_t number, Status status = Status::kOk) noexcept {
    while (!records_.empty() && static_cast<int32_t>(number - records_.front().number) >= 0) {
      const SendRecord record = records_.pop();
      if (status == Status::kOk) copy_reply(record);
      record.give_back();
      limit_ = record.number + depth_;  // A callback may post, but only into the room freed so far.
      release(record.completion, status);
    }
    limit_ = number + depth_;
  }

  /// Frees the bounce buffers and releases no completion, for an endpoint that is being destroyed.
  void discard() noexcept {
    limit_ = posted_ + depth_;
    while (!records_.empty()) records_.pop().give_back();
  }

  /// Whose operations these are.
  Endpoint* owner = nullptr;

 private:
  void copy_reply(const SendRecord& record) const noexcept {
    using enum SendRecord::Reply;
    const std::byte* reply = reply_word(record.number, 0).data;
    const auto give = [&](uint64_t word) { store(record.destination, word); };
    switch (record.reply) {
      case kNone:
      case kBounce: return;
      case kBytes:
        return copy_bytes(static_cast<std::byte*>(record.destination), record.bounce, record.length);
      case kWord64: return give(load<uint64_t>(reply));
      case kBigEndianWord64: return give(be64toh(load<uint64_t>(reply)));
      case kWord32: return give(load<uint32_t>(reply));
      case kBigEndianWord32: return give(be32toh(load<uint32_t>(reply)));
    }
  }

  uint32_t posted_ = 0;
  uint32_t limit_;  ///< The last number that the queue has room for.
  uint32_t depth_;
  uint32_t batch_;
  uint32_t signal_at_ = batch_;
  uint32_t reply_mask_;
  Iov replies_;
  Fifo<SendRecord> records_;
};

}  // namespace uctool
