#include "bench/workloads/mix_model.h"

#include <bit>

namespace uctool {
namespace {

/// Most short operations stay within what any transport can inline.
constexpr uint64_t kUsualShort = 128;
constexpr size_t kMaxWritesPerRound = 8192;
/// The first operations of a mix are drawn one by one, for variety. Later ones come in runs of one kind,
/// which fill queues and pools as an application's bursts do, and which a CPU posts several times as fast,
/// since it can predict them.
constexpr uint64_t kDrawnSingly = 16384;
constexpr uint64_t kLongestRun = 64;

/// Whether the result of an operation can be the same for different values of its word.
bool loses_bits(const Op& op) { return op.atomic == AtomicOp::kAnd || op.atomic == AtomicOp::kOr; }

}  // namespace

std::vector<MixKind> mix_kinds(const Job& job) {
  std::vector<MixKind> kinds;
  for (const std::string& name : job.ops) {
    const Op& op = find_op(name);
    for (const Layout layout : {Layout::kShort, Layout::kShortIov, Layout::kBcopy, Layout::kZcopy}) {
      if (op.transfer && exists(*op.transfer, layout) && job.layout.value_or(layout) == layout)
        kinds.push_back({&op, layout, 0});
    }
    for (const uint8_t width : {uint8_t{4}, uint8_t{8}}) {
      if (!op.transfer && job.width.value_or(width) == width) kinds.push_back({&op, Layout::kShort, width});
    }
  }
  if (kinds.empty()) throw Error(Fault::kMisuse, "none of --ops has that --layout");
  return kinds;
}

MixModel::MixModel(const std::vector<MixKind>& kinds, uint64_t max_size, uint64_t seed,
                   std::span<std::byte> shadow, uint64_t base)
    : kinds_(kinds), families_(4), max_size_(max_size), random_(seed), shadow_(shadow), base_(base) {
  for (uint32_t i = 0; i < kinds.size(); ++i) {
    families_[kinds[i].op->transfer ? static_cast<size_t>(*kinds[i].op->transfer) : 3].push_back(i);
  }
  std::erase_if(families_, [](const auto& family) { return family.empty(); });
  writes_.resize(std::min(kMaxWritesPerRound, shadow.size() / 32));
  const auto any = [&](auto test) {
    return std::ranges::any_of(kinds, [&](const MixKind& kind) { return test(*kind.op); });
  };
  wears_out_words_ = !any([](const Op& op) { return !op.transfer && !loses_bits(op); });
  wears_out_target_ = any(loses_bits) && !any([](const Op& op) { return op.writes_bytes(); });
}

void MixModel::start_round() {
  put_end_ = kWordBytes;
  forget_hazards();  // The flush that ended the last round was a fence.
  written_ = 0;
  uncompared_words_.reset();
}

void MixModel::forget_hazards() noexcept {
  fenced_put_end_ = put_end_;
  first_read_ahead_ = UINT64_MAX;
  words_read_ = words_written_ = false;
  written_words_.reset();
}

/// Every number of bits is as likely as any other, so small sizes, 0 included, are as common as large.
uint64_t MixModel::draw_length(Layout layout) noexcept {
  const bool usual_short = layout <= Layout::kShortIov && random_.below(16) != 0;
  const uint64_t most = usual_short ? std::min(max_size_, kUsualShort) : max_size_;
  const uint64_t bits = random_.below(static_cast<uint64_t>(std::bit_width(most)) + 1);
  const uint64_t least = (uint64_t{1} << bits) / 2;
  return least + random_.below(std::min(std::max<uint64_t>(least, 1), most - least + 1));
}

MixRun MixModel::next_run() noexcept {
  const std::vector<uint32_t>& family = families_[random_.below(families_.size())];
  const uint32_t index = family[random_.below(family.size())];
  const MixKind& kind = kinds_[index];
  const auto count = static_cast<uint32_t>(drawn_ < kDrawnSingly ? 1 : 1 + random_.below(kLongestRun));
  return {index, count, kind.op->transfer ? draw_length(kind.layout) : kind.width, random_.next()};
}

[[gnu::always_inline]] inline void MixModel::place(const MixRun& run, uint64_t offset, bool hazard,
                                                   bool writes, MixStep& step) noexcept {
  if (hazard) forget_hazards();
  const MixStep made{drawn_++, run.kind, hazard, base_ + offset, run.length};
  step = made;
  if (writes) writes_[written_++] = made;
}

void MixModel::put(const MixRun& run, MixStep& step) noexcept {
  place(run, put_end_, put_end_ + run.length > first_read_ahead_, /*writes=*/true, step);
  fill_pattern(&shadow_[put_end_], run.length, random_.next());
  put_end_ += run.length;
}

void MixModel::get(const MixRun& run, MixStep& step) noexcept {
  // One run in four reads near the newest put, where order matters.
  const uint64_t last = shadow_.size() - run.length;
  const uint64_t offset =
      run.dice % 4 == 0 ? std::min(put_end_ + random_.below(512) - std::min(put_end_, run.length + 128), last)
                        : random_.below(last + 1);
  const uint64_t end = offset + run.length;
  const bool on_words = offset < kWordBytes;
  place(run, offset, (on_words & words_written_) | ((offset < put_end_) & (end > fenced_put_end_)),
        /*writes=*/false, step);
  words_read_ |= on_words;
  first_read_ahead_ = std::min(first_read_ahead_, end > put_end_ ? std::max(offset, put_end_) : UINT64_MAX);
}

Atomic MixModel::atomic(const MixRun& run, MixStep& step, uint64_t& fetched) noexcept {
  const uint64_t dice = random_.next();
  const Op& op = *kinds_[run.kind].op;
  uint64_t offset = (dice >> 32) % kWordBytes & ~(run.length - 1);
  if (loses_bits(op) && (wears_out_words_ || (!op.fetches() && uncompared_words_[offset / 8]))) {
    // It gets a whole 64-bit word, since one of 32 bits may be emulated on that.
    offset = round_up(put_end_, 8) + offset % 8;
    place(run, offset, round_up(put_end_, 8) + 8 > first_read_ahead_, /*writes=*/true, step);
    put_end_ = round_up(put_end_, 8) + 8;
  } else {
    place(run, offset, words_read_ || written_words_[offset / 8], /*writes=*/true, step);
    words_written_ = written_words_[offset / 8] = uncompared_words_[offset / 8] = true;
  }
  std::byte* word = &shadow_[offset];
  fetched = run.length == 4 ? load<uint32_t>(word) : load<uint64_t>(word);
  const Atomic atomic = atomic_for(op.atomic, run.length, fetched, dice);
  const uint64_t result = atomic.applied_to(fetched);
  run.length == 4 ? store(word, static_cast<uint32_t>(result)) : store(word, result);
  return atomic;
}

const MixStep* MixModel::writer_of(uint64_t offset) const {
  const auto found = std::find_if(writes_.rend() - static_cast<ptrdiff_t>(written_), writes_.rend(),
                                  [&](const MixStep& step) { return offset - step.offset < step.length; });
  return found == writes_.rend() ? nullptr : &*found;
}

}  // namespace uctool
