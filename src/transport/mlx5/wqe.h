#pragma once

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "transport/verbs/reliable/tx_queue.h"

namespace uctool::mlx5 {

inline constexpr size_t kSegment = 16;
inline constexpr size_t kBlock = MLX5_SEND_WQE_BB;
/// No WQE of ours is longer.
inline constexpr size_t kMaxWqe = 4 * kBlock;

/// An opcode with its modifier, placed as in the first word of the control segment.
using Opcode = uint32_t;

/// Writes the segments of one send WQE into contiguous memory. It touches no device.
class WqeWriter {
 public:
  /// The control segment comes first, but is written last, by finish().
  explicit WqeWriter(std::byte* wqe) noexcept : wqe_(wqe) {}

  /// Bytes so far: a multiple of kSegment.
  size_t length() const noexcept { return length_; }

  /// Segments that are already encoded.
  void raw(const void* segments, size_t length) noexcept { std::memcpy(take(length), segments, length); }

  void remote(RemoteAddress at) noexcept {
    std::byte* segment = take(kSegment);
    store(segment, htobe64(at.address));
    store(segment + 8, htobe64(uint64_t{at.rkey} << 32));
  }

  /// A data segment for each entry that is not empty: to the device a length of 0 means 2 GiB.
  void data(IovList iov) noexcept {
    for (const Iov& entry : iov) {
      if (entry.length == 0) continue;
      std::byte* segment = take(kSegment);
      store(segment, htobe32(static_cast<uint32_t>(entry.length)));
      store(segment + 4, htobe32(entry.lkey));
      store(segment + 8, htobe64(reinterpret_cast<uintptr_t>(entry.data)));
    }
  }

  /// Returns where to put `length` bytes, which must not be 0.
  std::byte* inline_data(size_t length) noexcept {
    std::byte* segment = take((sizeof(uint32_t) + length + kSegment - 1) & ~(kSegment - 1));
    store(segment, htobe32(static_cast<uint32_t>(length) | MLX5_INLINE_SEG));
    return segment + sizeof(uint32_t);
  }

  /// The bytes that atomic() adds: only a masked compare-swap of 64 bits needs two segments.
  [[gnu::always_inline]] static constexpr size_t atomic_length(const Atomic& atomic) noexcept {
    const bool swaps_masked =
        atomic.op == AtomicOp::kAnd || atomic.op == AtomicOp::kOr || atomic.op == AtomicOp::kSwap;
    return atomic.bytes == 8 && swaps_masked ? 2 * kSegment : kSegment;
  }

  /// The operands of an atomic; returns the opcode that goes with them.
  [[gnu::always_inline]] Opcode atomic(const Atomic& atomic) noexcept {
    if (atomic.bytes == 4) return masked<uint32_t>(atomic);
    if (atomic.op != AtomicOp::kAdd && atomic.op != AtomicOp::kCswap) return masked<uint64_t>(atomic);
    operands<uint64_t>(atomic.operand, atomic.compare);
    return atomic.op == AtomicOp::kAdd ? MLX5_OPCODE_ATOMIC_FA : MLX5_OPCODE_ATOMIC_CS;
  }

  /// kFence and qp_field() are already in the byte order and the position of the control segment.
  static constexpr uint64_t kFence = uint64_t{MLX5_WQE_CTRL_FENCE} << 24;
  static uint64_t qp_field(uint32_t qp_number) noexcept { return htobe64(uint64_t{qp_number} << 8); }

  /// Writes the control segment. `index` is the WQE's, in basic blocks.
  [[gnu::always_inline]] void finish(Opcode opcode, uint16_t index, uint64_t qp_field,
                                     uint64_t flags) noexcept {
    store(wqe_, qp_field | htobe32(opcode) | uint64_t{length_ / kSegment} << 56);
    store(wqe_ + 1, htobe16(index));
    store(wqe_ + 8, flags);
  }

  /// Asks for a CQE for a WQE that is finished, but whose doorbell has not been rung.
  static void signal(std::byte* wqe) noexcept {
    wqe[offsetof(mlx5_wqe_ctrl_seg, fm_ce_se)] |= std::byte{MLX5_WQE_CTRL_CQ_UPDATE};
  }

 private:
  std::byte* take(size_t length) noexcept { return wqe_ + std::exchange(length_, length_ + length); }

  template <class Word, class... Values>
  void operands(Values... values) noexcept {
    std::byte* to = take(sizeof(Word) * sizeof...(values));
    for (const uint64_t value : {uint64_t{values}...}) {
      store(to,
            static_cast<Word>(sizeof(Word) == 8 ? htobe64(value) : htobe32(static_cast<uint32_t>(value))));
      to += sizeof(Word);
    }
  }

  /// A masked fetch-add stops the carry at each bit of its boundary, so with all of them set it is xor.
  /// A masked compare-swap takes the bits of its swap mask if the bits of its compare mask match.
  template <class Word>
  Opcode masked(const Atomic& atomic) noexcept {
    constexpr Opcode kModifier = Opcode{sizeof(Word) == 4 ? 0x08 : 0x09} << 24;
    constexpr uint64_t kNone = 0;
    const uint64_t value = atomic.operand;
    if (atomic.op == AtomicOp::kAdd || atomic.op == AtomicOp::kXor) {
      operands<Word>(value, atomic.op == AtomicOp::kXor ? ~kNone : kNone);
      if (sizeof(Word) == 4) operands<Word>(kNone, kNone);
      return kModifier | MLX5_OPCODE_ATOMIC_MASKED_FA;
    }
    const bool compares = atomic.op == AtomicOp::kCswap;
    const uint64_t swap_mask = atomic.op == AtomicOp::kAnd  ? ~value
                               : atomic.op == AtomicOp::kOr ? value
                                                            : ~kNone;
    operands<Word>(value, compares ? atomic.compare : kNone, swap_mask, compares ? ~kNone : kNone);
    return kModifier | MLX5_OPCODE_ATOMIC_MASKED_CS;
  }

  std::byte* wqe_;
  size_t length_ = kSegment;
};

}  // namespace uctool::mlx5
