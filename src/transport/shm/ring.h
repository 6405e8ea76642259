#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/bytes.h"
#include "transport/core/endpoint.h"

namespace uctool {

/// A message ring with one writer and one reader.
///
/// Messages travel in packets that start on a cache line: a 32-bit byte count, stored last, then runs. A run
/// is a 32-bit header and the payloads of messages with one id and length. So a lone small message moves one
/// cache line, the reader never chases the writer through a batch, and it fetches no line of payload that
/// its handler does not read. A packet never wraps; it runs on into slack after the ring.
struct RingLayout {
  static constexpr size_t kMaxMessage = 32 << 10;
  static constexpr size_t kLine = 64;
  static constexpr size_t kWord = sizeof(uint32_t);
  /// A batch is published once it is this long.
  static constexpr size_t kPacketTarget = 4 << 10;
  static constexpr size_t kMaxPacket = kPacketTarget + kMaxMessage + 3 * kLine;
  /// The reader's position has a pair of lines to itself, since CPUs prefetch in pairs.
  static constexpr size_t kControl = 2 * kLine;

  /// A run's header holds, from the top, 16 bits of length, 6 of id, and the count less one.
  static constexpr unsigned kCountBits = 10;
  static constexpr unsigned kIdBits = 6;
  /// The id of a run whose `length` bytes only fill a gap.
  static constexpr uint32_t kGap = (1U << kIdBits) - 1;
  static_assert(kPacketTarget / kWord <= 1U << kCountBits && kAmIds <= kGap);

  /// From this length a payload starts at the same place in a cache line as its source, which copies faster.
  static constexpr size_t kLong = 4 * kLine;
  /// From one payload of a run to the next.
  static constexpr size_t stride(size_t length) {
    return length >= kLong ? round_up(length, kLine) : round_up(std::max<size_t>(length, 1), kWord);
  }

  /// A multiple of every page size, so that one ring of many can be mapped alone.
  static constexpr size_t footprint(size_t capacity) {
    return round_up(kControl + capacity + kMaxPacket, 64 << 10);
  }

  std::atomic_ref<uint64_t> consumed() const { return std::atomic_ref(*reinterpret_cast<uint64_t*>(memory)); }
  std::byte* at(uint64_t position) const { return memory + kControl + (position & (capacity - 1)); }
  std::atomic_ref<uint32_t> packet_length(uint64_t position) const {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(at(position)));
  }

  std::byte* memory = nullptr;  ///< Zeroed at first.
  size_t capacity = 0;          ///< A power of two, at least 128 KiB.
  bool one_thread = false;      ///< Whether the writer is also the reader.
};

class RingWriter : RingLayout {
 public:
  RingWriter() = default;
  explicit RingWriter(RingLayout layout) : RingLayout(layout) {}

  /// Where to put a payload of up to kMaxMessage bytes, or null if the ring is full. A long payload is placed
  /// at the same offset in a cache line as the address `source`.
  [[gnu::always_inline]] std::byte* append(AmId id, size_t length, uintptr_t source = 0) noexcept {
    if (next_ >= full_at_ && !start_packet()) [[unlikely]] {
      return nullptr;
    }
    const auto kind = static_cast<uint32_t>(length << kIdBits | id);
    std::byte* payload = next_;
    if (header_ >> kCountBits == kind) {
      ++header_;
    } else {
      header_ = kind << kCountBits;
      if (length >= kLong) {
        const size_t gap = (source - reinterpret_cast<uintptr_t>(payload) - 2 * kWord) % kLine;
        store(payload, static_cast<uint32_t>((gap << kIdBits | kGap) << kCountBits));
        payload += kWord + gap;
      }
      run_ = std::exchange(payload, payload + kWord);
    }
    next_ = payload + stride(length);
    store(run_, header_);
    return payload;
  }

  /// Makes the appended messages visible.
  void publish() noexcept {
    if (next_ == nullptr) return;
    const auto length = static_cast<uint32_t>(next_ - at(position_));
    const uint64_t start = position_;
    position_ += round_up(length, kLine);
    next_ = full_at_ = nullptr;
    // The reader looks at the next packet's length as soon as it is done with this one, so that word must
    // already be zero. Clearing a few lines early keeps the cache miss off the path of the next message.
    if (cleared_ <= position_) {
      packet_length(position_).store(0, std::memory_order_relaxed);
      cleared_ = position_ + kLine;
    }
    packet_length(start).store(length, std::memory_order_release);
    if (one_thread) return;
    for (; cleared_ < position_ + kClearAhead; cleared_ += kLine) {
      packet_length(cleared_).store(0, std::memory_order_relaxed);
    }
    // Stores leave the CPU in order, so each line that the reader still holds would stall all behind it.
    const uint64_t free_until = std::min(position_ + kClaimAhead, seen_consumed_ + capacity);
    for (claimed_ = std::max(claimed_, cleared_); claimed_ < free_until; claimed_ += kLine)
      claim(at(claimed_));
  }

 private:
  static constexpr uint32_t kNoRun = UINT32_MAX;
  static constexpr size_t kClearAhead = 4 * kLine;
  static constexpr size_t kClaimAhead = 2 * kPacketTarget;

  /// Prefetches a cache line for writing.
  static void claim(const std::byte* line) noexcept {
#if defined(__x86_64__)
    asm volatile("prefetchw %0" : : "m"(*line));  // Without -mprfchw the builtin prefetches to read.
#else
    __builtin_prefetch(line, 1);
#endif
  }

  bool start_packet() noexcept {
    publish();
    const uint64_t end = position_ + kMaxPacket + kClearAhead;
    if (end - seen_consumed_ > capacity) {
      seen_consumed_ = consumed().load(std::memory_order_acquire);
      if (end - seen_consumed_ > capacity) return false;
    }
    next_ = at(position_) + kWord;
    full_at_ = next_ + kPacketTarget;
    header_ = kNoRun;
    return true;
  }

  std::byte* next_ = nullptr;  ///< In the open packet; null if there is none.
  std::byte* full_at_ = nullptr;
  std::byte* run_ = nullptr;  ///< The open packet's last run header; `header_` is a copy of it.
  uint32_t header_ = kNoRun;
  uint64_t position_ = 0;
  uint64_t cleared_ = 0;
  uint64_t claimed_ = 0;
  uint64_t seen_consumed_ = 0;
};

class RingReader : RingLayout {
 public:
  explicit RingReader(RingLayout layout) : RingLayout(layout) {}

  /// Calls `handle(id, data, length)` for each message of the next packet. Returns how many there were,
  /// or -1 if the packet is malformed.
  template <class Handle>
  int read(Handle handle) noexcept {
    const uint32_t length = packet_length(position_).load(std::memory_order_acquire);
    if (length == 0) return 0;
    if (length > kMaxPacket) return -1;
    const std::byte* end = at(position_) + length;
    int count = 0;
    for (const std::byte* next = at(position_) + kWord; next < end;) {
      const auto header = load<uint32_t>(next);
      const size_t size = header >> (kIdBits + kCountBits);
      const auto id = static_cast<AmId>((header >> kCountBits) % (1U << kIdBits));
      const size_t messages = header % (1U << kCountBits) + 1;
      next += kWord;
      if (id == kGap) {
        next += size;
        continue;
      }
      if (end - next < static_cast<ptrdiff_t>(messages * stride(size)) || id >= kAmIds) return -1;
      for (size_t i = 0; i < messages; ++i, next += stride(size)) handle(id, next, size);
      count += static_cast<int>(messages);
    }
    position_ += round_up(length, kLine);
    if (position_ - announced_ >= capacity / 8) {
      announced_ = position_;
      consumed().store(position_, std::memory_order_release);
    }
    return count;
  }

 private:
  uint64_t position_ = 0;
  uint64_t announced_ = 0;
};

}  // namespace uctool
