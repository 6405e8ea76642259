#include "bench/workloads/mix_poster.h"

#include <fmt/core.h>

namespace uctool {

MixPoster::MixPoster(const JobContext& context, const std::vector<MixKind>& kinds, size_t index,
                     MixModel model, Iov buffer, const RemoteKey& key)
    : context_(context),
      kinds_(kinds),
      index_(index),
      connection_(*context.peer.connections[index]),
      model_(std::move(model)),
      lkey_(buffer.lkey),
      key_(key),
      slots_(context.job.depth) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].data = buffer.data + i * slot_bytes(context.job);
    slots_[i].expected = slots_[i].data + slot_bytes(context.job) / 2;
  }
}

void MixPoster::start_run() {
  run_ = model_.next_run();
  kind_ = &kinds_[run_.kind];
  if (!kind_->op->transfer) return;
  Random dice(run_.dice);
  const Layout layout = kind_->layout;
  const size_t header = layout == Layout::kShort ? sizeof(uint64_t) : dice.below(Connection::kMaxHeader + 1);
  cut_.header = kind_->op->is(Transfer::kAm) && layout != Layout::kBcopy ? std::min(run_.length, header) : 0;
  cut_.count = layout == Layout::kShort ? 1 : 1 + dice.below(cut_.lengths.size());
  size_t left = run_.length - cut_.header;
  size_t end = dice.below(6) + left + cut_.count;
  for (size_t i = 0; i < cut_.count; ++i) {
    cut_.lengths[i] = i + 1 == cut_.count ? left : dice.below(left + 1);
    left -= cut_.lengths[i];
    cut_.offsets[i] = end -= cut_.lengths[i] + 1;
  }
}

inline void MixPoster::cut_up(Slot& slot) const {
  slot.entry_count = cut_.count;
  for (size_t i = 0; i < slot.entries.size(); ++i)
    slot.entries[i] = {slot.data + cut_.offsets[i], cut_.lengths[i], lkey_};
}

template <class Attempt>
void MixPoster::issue(const MixStep& step, Attempt attempt) {
  if (step.fence) connection_.fence();
  // Some go alone and some in a batch, since transports post those differently.
  const bool alone = run_.dice >> 61 == 0;
  if (alone || !accepted(attempt())) batch_->pause([&] { context_.session().post(attempt); });
}

inline void MixPoster::put(Slot& slot) {
  model_.put(run_, slot.step);
  cut_up(slot);
  scatter(slot.iov(), model_.shadow_at(slot.step.offset));
  issue(slot.step,
        [&] { return connection_.put(kind_->layout, slot.iov(), slot.step.offset, key_, &slot.done); });
}

inline void MixPoster::get(Slot& slot) {
  model_.get(run_, slot.step);
  cut_up(slot);
  issue(slot.step,
        [&] { return connection_.get(kind_->layout, slot.iov(), slot.step.offset, key_, &slot.done); });
  const std::byte* shadow = model_.shadow_at(slot.step.offset);
  slot.done.count == 0 ? check_get(slot, shadow) : copy_bytes(slot.expected, shadow, run_.length);
}

inline void MixPoster::send(Slot& slot) {
  model_.message(run_, slot.step);
  cut_up(slot);
  const uint64_t key = AmCounter::message_pattern(context_.job.seed, index_, sent_.messages);
  sent_.add_checked(run_.length);
  if (cut_.header != 0) fill_pattern(slot.expected, cut_.header, key);
  size_t offset = cut_.header;
  for (const Iov& entry : slot.iov())
    fill_pattern(entry.data, entry.length, key, std::exchange(offset, offset + entry.length));
  issue(slot.step, [&] {
    return connection_.send(kind_->layout, kDataId, {slot.expected, cut_.header}, slot.iov(), &slot.done);
  });
}

inline void MixPoster::atomic(Slot& slot) {
  const Atomic drawn = model_.atomic(run_, slot.step, slot.should_fetch);
  slot.fetched = ~slot.should_fetch;
  uint64_t* result = kind_->op->fetches() ? &slot.fetched : nullptr;
  issue(slot.step, [&] { return connection_.atomic(drawn, slot.step.offset, key_, result, &slot.done); });
  if (result != nullptr && slot.done.count == 0) check_fetched(slot);
}

template <class One>
uint64_t MixPoster::repeat(uint64_t count, One one) {
  OpCounts& counts = context_.result.op_counts[run_.kind];
  uint64_t posted = 0;
  for (; posted < count && !model_.round_over(); ++posted) {
    Slot& slot = slots_[next_slot_];
    if (slot.busy) slot.done.count != 0 ? batch_->pause([&] { retire(slot); }) : retire(slot);
    one(slot);
    slot.busy = slot.done.count != 0;
    if (slot.busy && ++next_slot_ == slots_.size()) next_slot_ = 0;
    ++counts.ops;
    counts.bytes += run_.length;
  }
  run_.count -= static_cast<uint32_t>(posted);
  posted_.ops += posted;
  posted_.bytes += posted * run_.length;
  if (context_.node.receipts.mark_due(index_, posted_)) batch_->pause([this] { mark(); });
  return posted;
}

uint64_t MixPoster::post(uint64_t count) {
  Batch batch(connection_.endpoint());
  batch_ = &batch;
  uint64_t posted = 0;
  while (posted < count && !model_.round_over()) {
    if (run_.count == 0) start_run();
    const uint64_t wanted = std::min<uint64_t>(run_.count, count - posted);
    const Op& op = *kind_->op;
    posted += op.is(Transfer::kPut)   ? repeat(wanted, [this](Slot& slot) { put(slot); })
              : op.is(Transfer::kGet) ? repeat(wanted, [this](Slot& slot) { get(slot); })
              : op.is(Transfer::kAm)  ? repeat(wanted, [this](Slot& slot) { send(slot); })
                                      : repeat(wanted, [this](Slot& slot) { atomic(slot); });
  }
  batch_ = nullptr;
  return posted;
}

void MixPoster::mark() {
  context_.session().wait([this] { return context_.node.receipts.mark(index_, posted_); });
}

void MixPoster::retire(Slot& slot) {
  if (!std::exchange(slot.busy, false)) return;
  Session& session = context_.session();
  session.wait([&] { return slot.done.count == 0; });
  (void)session.checked(slot.done.status);
  const Op& op = *kinds_[slot.step.kind].op;
  if (op.fetches()) check_fetched(slot);
  if (op.is(Transfer::kGet)) check_get(slot, slot.expected);
}

void MixPoster::check_fetched(const Slot& slot) const {
  if (slot.fetched != slot.should_fetch)
    throw compare_words(slot.should_fetch, slot.fetched, 8)->error("the value fetched by " + name(slot.step));
}

void MixPoster::check_get(const Slot& slot, const std::byte* expected) const {
  size_t at = 0;
  for (const Iov& entry : slot.iov()) {
    if (std::optional<Mismatch> mismatch = compare_bytes(expected + at, entry.data, entry.length)) {
      mismatch->offset += at;
      const MixStep* writer = model_.writer_of(slot.step.offset + mismatch->offset);
      throw mismatch->error(name(slot.step) +
                            (writer != nullptr ? ", which read what " + name(*writer) + " wrote" : ""));
    }
    at += entry.length;
  }
}

void MixPoster::retire_all() {
  for (size_t i = 0; i < slots_.size(); ++i) retire(slots_[(next_slot_ + i) % slots_.size()]);
}

std::string MixPoster::name(const MixStep& step) const {
  const MixKind& kind = kinds_[step.kind];
  return fmt::format("{} ({}, {} bytes at {} in the target)",
                     name_operation(kind.op->name, step.number, index_, context_.peer.connections.size()),
                     kind.op->transfer ? uctool::name(kind.layout) : "atomic", step.length, step.offset);
}

Error MixPoster::blame(Mismatch mismatch) const {
  const MixStep* writer = model_.writer_of(mismatch.offset);
  if (writer == nullptr) return mismatch.error("target memory that no operation should have written");
  mismatch.offset -= writer->offset;
  return mismatch.error(name(*writer));
}

}  // namespace uctool
