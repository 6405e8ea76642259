#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace uctool {

/// The operations that move a run of bytes.
enum class Transfer : uint8_t { kPut, kGet, kAm };
inline constexpr std::array<std::string_view, 3> kTransferNames = {"put", "get", "am"};

/// How the bytes get to the wire: inline in the WQE, through a bounce buffer, or in place.
enum class Layout : uint8_t { kShort, kShortIov, kBcopy, kZcopy };
inline constexpr std::array<std::string_view, 4> kLayoutNames = {"short", "short_iov", "bcopy", "zcopy"};

constexpr std::string_view name(Transfer transfer) { return kTransferNames[static_cast<size_t>(transfer)]; }
constexpr std::string_view name(Layout layout) { return kLayoutNames[static_cast<size_t>(layout)]; }

/// Whether the pair is an operation at all, on any transport.
constexpr bool exists(Transfer transfer, Layout layout) {
  if (layout == Layout::kShortIov) return transfer == Transfer::kAm;
  return layout != Layout::kShort || transfer != Transfer::kGet;
}

enum class AtomicOp : uint8_t { kAdd, kAnd, kOr, kXor, kSwap, kCswap };
inline constexpr std::array kAtomicOps = {AtomicOp::kAdd, AtomicOp::kAnd,  AtomicOp::kOr,
                                          AtomicOp::kXor, AtomicOp::kSwap, AtomicOp::kCswap};

/// One atomic operation. At 32 bits only the low halves of the operands count.
struct Atomic {
  AtomicOp op = AtomicOp::kAdd;
  uint8_t bytes = 8;  ///< 4 or 8.
  uint64_t operand = 0;
  uint64_t compare = 0;  ///< kCswap only.

  constexpr uint64_t mask() const { return bytes == 4 ? UINT32_MAX : UINT64_MAX; }

  /// Whether the width is legal and `address` is aligned to it.
  constexpr bool fits(uint64_t address) const {
    return (bytes == 4 || bytes == 8) && (address & (bytes - 1U)) == 0;
  }

  /// What a word that held `old` holds afterwards.
  constexpr uint64_t applied_to(uint64_t old) const {
    switch (op) {
      case AtomicOp::kAdd: return (old + operand) & mask();
      case AtomicOp::kAnd: return old & operand & mask();
      case AtomicOp::kOr: return (old | operand) & mask();
      case AtomicOp::kXor: return (old ^ operand) & mask();
      case AtomicOp::kSwap: return operand & mask();
      case AtomicOp::kCswap: return (((old ^ compare) & mask()) == 0 ? operand : old) & mask();
    }
    return old;
  }

  /// Performs the operation with this CPU, and returns the old value.
  [[gnu::always_inline]] uint64_t perform(void* word) const noexcept {
    return bytes == 8 ? perform_on(*static_cast<uint64_t*>(word)) : perform_on(*static_cast<uint32_t*>(word));
  }

 private:
  template <class Word>
  [[gnu::always_inline]] Word perform_on(Word& memory) const noexcept {
    const std::atomic_ref<Word> word(memory);
    const auto value = static_cast<Word>(operand);
    auto old = static_cast<Word>(compare);
    switch (op) {
      case AtomicOp::kAdd: return word.fetch_add(value);
      case AtomicOp::kAnd: return word.fetch_and(value);
      case AtomicOp::kOr: return word.fetch_or(value);
      case AtomicOp::kXor: return word.fetch_xor(value);
      case AtomicOp::kSwap: return word.exchange(value);
      case AtomicOp::kCswap: word.compare_exchange_strong(old, value);
    }
    return old;
  }
};

}  // namespace uctool
