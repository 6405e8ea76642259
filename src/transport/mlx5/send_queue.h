#pragma once

#include <array>
#include <vector>

#include "transport/mlx5/mmio.h"
#include "transport/mlx5/wqe.h"

namespace uctool::mlx5 {

/// A BlueFlame register, whose two halves are written alternately. libmlx5 shares one between QPs, so they
/// must share this state too.
struct Doorbell {
  std::byte* next = nullptr;  ///< The half to write next.
  uintptr_t toggle = 0;       ///< Xor with it turns the address of one half into that of the other.
  size_t blueflame = 0;       ///< The longest WQE to copy to it; 0 to copy none.
};

/// The memory of one send queue.
struct SendRing {
  std::byte* blocks = nullptr;
  uint32_t block_count = 0;  ///< A power of two.
  __be32* record = nullptr;  ///< The doorbell record.
  Doorbell* doorbell = nullptr;
  uint32_t qp_number = 0;
};

/// The addressing of an RC QP, whose WQEs have no address vector. See Dynamic for DC.
struct Connected {
  static constexpr size_t kLength = 0;
  void write(WqeWriter& /*wqe*/) const noexcept {}
};

/// Writes WQEs straight into a send queue and rings its doorbell; see TxQueue for the calls. The caller keeps
/// no more operations outstanding than the ring has room for at kMaxWqe each.
template <class Addressing>
class SendQueue {
 public:
  static constexpr bool kInlineWithGather = true;
  /// What fits after the control segment, the address vector and the remote address segment.
  static constexpr size_t kMaxInline = kMaxWqe - 2 * kSegment - Addressing::kLength - sizeof(uint32_t);

  /// A WQE in the ring.
  struct Request {
    uint32_t index;  ///< Counts blocks.
    uint32_t blocks;
    std::byte* start;
    bool may_wrap;
  };

  explicit SendQueue(const SendRing& ring)
      : ring_(ring),
        mask_(ring.block_count - 1),
        last_whole_(ring.block_count - uint32_t{kMaxWqe / kBlock}) {}

#define UCTOOL_BUILD [&](WqeWriter & wqe) __attribute__((always_inline))->Opcode

  [[gnu::always_inline]] Request write_inline(Iov data, RemoteAddress to) noexcept {
    return add(
        kSegment + sizeof(uint32_t) + data.length, UCTOOL_BUILD {
          wqe.remote(to);
          if (data.length != 0) copy_bytes(wqe.inline_data(data.length), data.data, data.length);
          return MLX5_OPCODE_RDMA_WRITE;
        });
  }
  [[gnu::always_inline]] Request write(IovList iov, RemoteAddress to) noexcept {
    return rdma(MLX5_OPCODE_RDMA_WRITE, iov, to);
  }
  [[gnu::always_inline]] Request read(IovList iov, RemoteAddress from) noexcept {
    return rdma(MLX5_OPCODE_RDMA_READ, iov, from);
  }

  [[gnu::always_inline]] Request atomic(const Atomic& atomic, Iov reply, RemoteAddress at) noexcept {
    return add(
        2 * kSegment + WqeWriter::atomic_length(atomic), UCTOOL_BUILD {
          wqe.remote(at);
          const Opcode opcode = wqe.atomic(atomic);
          wqe.data({&reply, 1});
          return opcode;
        });
  }

  Request send(IovList iov) noexcept {
    return add(
        kSegment * iov.size(), UCTOOL_BUILD {
          wqe.data(iov);
          return MLX5_OPCODE_SEND;
        });
  }

  template <class Pack>
  [[gnu::always_inline]] Request send_inline(uint64_t header, size_t length, Pack pack,
                                             IovList then = {}) noexcept {
    return add(
        round_up(sizeof(uint32_t) + sizeof header + length, kSegment) + kSegment * then.size(), UCTOOL_BUILD {
          std::byte* to = wqe.inline_data(sizeof header + length);
          store(to, header);
          pack(to + sizeof header);
          wqe.data(then);
          return MLX5_OPCODE_SEND;
        });
  }

  Request send_after_inline(uint64_t header, Iov copied, IovList iov) noexcept {
    return send_inline(
        header, copied.length, [&](std::byte* to) { copy_bytes(to, copied.data, copied.length); }, iov);
  }

  void fence() noexcept { flags_ = WqeWriter::kFence; }
  /// Whether the next 8-byte operation's WQE cannot wrap round the ring. On RC it is one block, and never
  /// does.
  bool usually_plain() const noexcept { return Addressing::kLength == 0 || !near_end(head_); }

  [[gnu::always_inline]] void signal(Request request, uint32_t number) noexcept {
    numbers_[request.index & mask_] = number;
    WqeWriter::signal(request.start);
  }

  /// A lone WQE is copied to the register whole (BlueFlame), which saves the device from fetching it;
  /// otherwise the register gets the last WQE's first 8 bytes. The order is: WQEs, doorbell record, register.
  [[gnu::always_inline]] int ring(Request last, bool lone = true) noexcept {
    mmio::publish_to_device();
    mmio::write(ring_.record, htobe32((last.index + last.blocks) & 0xffff));
    mmio::flush_writes();
    Doorbell& doorbell = *ring_.doorbell;
    std::byte* reg = doorbell.next;
    if (lone && last.blocks * kBlock <= doorbell.blueflame) [[likely]] {
#pragma GCC unroll 2
      for (uint32_t i = 0; i != last.blocks; ++i) {
        mmio::copy_block(reg + i * kBlock, last.may_wrap ? block(last.index + i) : last.start + i * kBlock);
      }
    } else {
      mmio::write(reg, load<uint64_t>(last.start));
    }
    mmio::flush_writes();
    doorbell.next = reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(reg) ^ doorbell.toggle);
    return 0;
  }

  void hold(Request request) noexcept { last_ = request.index; }
  Request last_held() const noexcept { return {last_, head_ - last_, block(last_), true}; }
  [[gnu::always_inline]] int ring_doorbell_for_held(bool lone) noexcept { return ring(last_held(), lone); }

  /// The number that signal() was given for the signalled WQE at this index.
  uint32_t number_at(uint16_t wqe_index) const noexcept { return numbers_[wqe_index & mask_]; }

  /// Copies a reply that was scattered to a CQE into the buffers of its WQE, which is still in the ring.
  /// Returns the address of the last of those.
  [[gnu::noinline]] const std::byte* place_reply(uint16_t wqe_index, const std::byte* reply) const noexcept {
    const auto control = load<mlx5_wqe_ctrl_seg>(block(wqe_index));
    const uint32_t end = be32toh(control.qpn_ds) & 0x3f;
    const bool read = (be32toh(control.opmod_idx_opcode) & 0xff) == MLX5_OPCODE_RDMA_READ;
    constexpr uint32_t kPerBlock = kBlock / kSegment;
    std::byte* to = nullptr;
    for (uint32_t i = read ? 2 + Addressing::kLength / kSegment : end - 1; i < end; ++i) {
      const auto segment =
          load<mlx5_wqe_data_seg>(block(wqe_index + i / kPerBlock) + i % kPerBlock * kSegment);
      to = reinterpret_cast<std::byte*>(be64toh(segment.addr));
      copy_bytes(to, reply, be32toh(segment.byte_count));
      reply += be32toh(segment.byte_count);
    }
    return to;
  }

  /// Starts again from the first block, as a QP does after a reset.
  void rewind() noexcept {
    head_ = last_ = 0;
    flags_ = 0;
  }

  Addressing route;

 private:
  std::byte* block(uint32_t index) const noexcept { return ring_.blocks + size_t{index & mask_} * kBlock; }
  bool near_end(uint32_t index) const noexcept { return (index & mask_) > last_whole_; }

  [[gnu::always_inline]] Request rdma(Opcode opcode, IovList iov, RemoteAddress at) noexcept {
    return add(
        kSegment + kSegment * iov.size(), UCTOOL_BUILD {
          wqe.remote(at);
          wqe.data(iov);
          return opcode;
        });
  }

#undef UCTOOL_BUILD

  /// Adds a WQE, to which `build` writes at most `most` bytes. One that might wrap round the ring is built in
  /// `aside_`, and then copied in block by block.
  template <class Build>
  [[gnu::always_inline]] Request add(size_t most, Build build) noexcept {
    const uint32_t head = head_;
    const bool one_block = kSegment + Addressing::kLength + most <= kBlock;
    const bool aside = !one_block && __builtin_expect(near_end(head), 0);
    std::byte* start = block(head);
    WqeWriter wqe(aside ? aside_.data() : start);
    route.write(wqe);
    const Opcode opcode = build(wqe);
    wqe.finish(opcode, static_cast<uint16_t>(head), qp_field_, std::exchange(flags_, 0));
    const auto blocks = static_cast<uint32_t>((wqe.length() + kBlock - 1) / kBlock);
    head_ = head + blocks;
    if (aside) [[unlikely]] {
      copy_from_aside(head);
    }
    return {head, blocks, start, aside};
  }

  [[gnu::noinline]] void copy_from_aside(uint32_t first) noexcept {
    for (uint32_t i = 0; i != head_ - first; ++i) std::memcpy(block(first + i), &aside_[i * kBlock], kBlock);
  }

  SendRing ring_;
  uint64_t qp_field_ = WqeWriter::qp_field(ring_.qp_number);
  uint32_t mask_;
  uint32_t last_whole_;  ///< The last block at which the longest WQE does not wrap.
  uint32_t head_ = 0;    ///< Counts blocks.
  uint32_t last_ = 0;    ///< Where the last held WQE starts.
  uint64_t flags_ = 0;   ///< For the next WQE.
  std::vector<uint32_t> numbers_ = std::vector<uint32_t>(ring_.block_count);
  alignas(kBlock) std::array<std::byte, kMaxWqe> aside_{};
};

}  // namespace uctool::mlx5
