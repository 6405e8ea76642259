#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "bench/verify/buffer_layout.h"

namespace uctool {

/// One row of the mix: an operation with its layout or width.
struct MixKind {
  const Op* op;
  Layout layout;  ///< Of a transfer.
  uint8_t width;  ///< Of an atomic.
};

/// The kinds that a job allows. Throws a Fault::kMisuse if there are none.
std::vector<MixKind> mix_kinds(const Job& job);

/// Operations in a row that differ only in their places and their data.
struct MixRun {
  uint32_t kind;
  uint32_t count;
  uint64_t length;
  uint64_t dice;  ///< Spare random bits.
};

/// One operation of the stream.
struct MixStep {
  uint64_t number;
  uint32_t kind;
  bool fence;       ///< An earlier operation that may still be in flight touches the same bytes.
  uint64_t offset;  ///< In the target; not for a message.
  uint64_t length;
};

/// Draws the operations of one connection, and keeps a shadow of what they do to its part of the target.
///
/// That part is a page of words for atomics, then an arena. Puts fill the arena from its start, so none is
/// overwritten before the round's end has compared it. Gets read anywhere, words included. An `and` or an
/// `or` takes the arena's next word instead if it could hide an earlier result, or might change nothing.
class MixModel {
 public:
  static constexpr uint64_t kWordBytes = 4096;

  /// `shadow` is the connection's part of the image, which starts at `base` in the target.
  MixModel(const std::vector<MixKind>& kinds, uint64_t max_size, uint64_t seed, std::span<std::byte> shadow,
           uint64_t base);

  /// Whether the arena lacks room for the largest put. Compare the target, then call start_round().
  bool round_over() const { return shadow_.size() - put_end_ < max_size_ + 16 || written_ == writes_.size(); }
  void start_round();
  /// Whether the bits of the target would soon be all set or all clear, unless it is painted anew.
  bool wears_out_target() const { return wears_out_target_; }
  MixRun next_run() noexcept;
  /// These draw an operation of the run into `step`, and apply it to the shadow. They write in place, since a
  /// copy of what was just stored would wait for every earlier store, those to the target included.
  void put(const MixRun& run, MixStep& step) noexcept;
  void get(const MixRun& run, MixStep& step) noexcept;
  void message(const MixRun& run, MixStep& step) noexcept {
    step = {drawn_++, run.kind, false, 0, run.length};
  }
  /// Likewise for an atomic, which it returns. `fetched` is set to what that should fetch.
  Atomic atomic(const MixRun& run, MixStep& step, uint64_t& fetched) noexcept;
  const std::byte* shadow_at(uint64_t offset) const { return shadow_.data() + (offset - base_); }

  /// The last operation of this round that wrote at an offset of the target, if any did.
  const MixStep* writer_of(uint64_t offset) const;

 private:
  uint64_t draw_length(Layout layout) noexcept;
  void place(const MixRun& run, uint64_t offset, bool hazard, bool writes, MixStep& step) noexcept;
  void forget_hazards() noexcept;

  const std::vector<MixKind>& kinds_;
  std::vector<std::vector<uint32_t>> families_;  ///< Indices of put, get, am and atomic kinds, drawn equally.
  uint64_t max_size_;
  Random random_;
  std::span<std::byte> shadow_;
  uint64_t base_;
  uint64_t drawn_ = 0;
  uint64_t put_end_ = kWordBytes;
  std::vector<MixStep> writes_;  ///< The first `written_` are this round's.
  size_t written_ = 0;
  std::bitset<kWordBytes / 8> uncompared_words_;  ///< Written in this round.
  bool wears_out_words_ = false;
  bool wears_out_target_ = false;

  // What has been touched since the last fence.
  uint64_t fenced_put_end_ = kWordBytes;
  uint64_t first_read_ahead_ = UINT64_MAX;  ///< The least offset past put_end_ that a get reads.
  bool words_read_ = false;
  bool words_written_ = false;
  std::bitset<kWordBytes / 8> written_words_;
};

}  // namespace uctool
