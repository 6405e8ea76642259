#include "bench/verify/slot_map.h"

namespace uctool {
namespace {

static_assert(SlotMap::kShifts * SlotMap::kShiftBytes <= BufferLayout::kGuard,
              "a shift would leave the source");

/// The pattern of the destination where nothing has landed. Its first byte in a line is never the source's.
uint64_t background(const SlotMap& map) { return map.seed + (scramble(map.seed) | 1); }

/// Whether `count` slots hold a pattern that runs on from slot to slot.
bool slots_match(const std::byte* first, const BufferLayout& layout, uint64_t count, uint64_t key) {
  if (layout.size == layout.stride) return matches_pattern(first, count * layout.size, key);
  const uint64_t step = layout.stride / 8 * kPatternStep;
  uint64_t wrong = 0;
  if (layout.size == sizeof key) {
    for (uint64_t i = 0; i < count; ++i)
      wrong |= load<uint64_t>(first + i * layout.stride) ^ (key + i * step);
  } else {
    for (uint64_t i = 0; i < count; ++i)
      wrong |= matches_pattern(first + i * layout.stride, layout.size, key + i * step) ? 0U : 1U;
  }
  return wrong == 0;
}

void store_word(std::byte* at, uint64_t bytes, uint64_t word) {
  bytes == 4 ? store(at, static_cast<uint32_t>(word)) : store(at, word);
}

/// SlotMap::check() for operations in one row.
class RowCheck {
 public:
  RowCheck(const SlotMap& map, std::byte* first, uint64_t qp, const OpRange& range)
      : map_(map), layout_(map.ring), first_(first), qp_(qp), range_(range) {}

  void transfers(uint64_t source, uint64_t from, uint64_t length) const {
    const bool whole = length == layout_.size;
    if (whole && slots_match(first_, layout_, range_.count, map_.pattern_at(source))) return;
    for (uint64_t i = 0; i < range_.count; ++i) {
      const uint64_t key = map_.pattern_at(source + i * layout_.stride);
      if (const auto wrong = check_pattern(slot(i) + from, length, key, from)) throw wrong->error(name(i));
    }
    if (whole) throw Mismatch{}.error(name(0) + " or one soon after");
  }

  void atomics(AtomicOp kind) const {
    for (uint64_t i = 0; i < range_.count; ++i) {
      const uint64_t word = map_.word(qp_, range_.position + i);
      const uint64_t expected = map_.atomic(kind, word).applied_to(word);
      const uint64_t found = layout_.size == 4 ? load<uint32_t>(slot(i)) : load<uint64_t>(slot(i));
      if (found != expected) throw compare_words(expected, found, layout_.size)->error(name(i));
      store_word(slot(i), layout_.size, map_.word(qp_, range_.position + i + map_.ring_slots()));
    }
  }

 private:
  std::byte* slot(uint64_t i) const { return first_ + i * layout_.stride; }
  std::string name(uint64_t i) const { return name_operation(map_.op, range_.number + i, qp_, layout_.qps); }

  const SlotMap& map_;
  const BufferLayout& layout_;
  std::byte* first_;
  uint64_t qp_;
  OpRange range_;
};

}  // namespace

uint64_t SlotMap::source_bytes() const {
  const BufferLayout rows{ring.size, ring.stride, ring.slots, ring.qps, working_set ? ring.banks : 1};
  return std::max(scratch.bytes(), rows.bytes());
}

void SlotMap::require_fit(uint64_t qps, uint64_t bytes) const {
  const bool sound = ring.qps != 0 && ring.qps <= qps && ring.slots != 0 && ring.stride != 0 &&
                     ring.stride % 8 == 0 && ring.size <= ring.stride && ring.bytes() <= bytes &&
                     scratch.size == ring.size && scratch.stride == ring.stride && scratch.qps == ring.qps &&
                     scratch.banks == 1 && scratch.start == BufferLayout::kGuard &&
                     ring.start == scratch.bytes() - BufferLayout::kGuard &&
                     (find_op(op).transfer || ring.size == 4 || ring.size == 8);
  if (!sound) throw Error(Fault::kBroke, "a request does not fit its buffer");
}

SlotMap::Row SlotMap::row(uint64_t qp, uint64_t position) const {
  const uint64_t lap = position / ring_slots();
  const uint64_t index = position / ring.slots % ring.banks;
  const uint64_t unshifted = BufferLayout::kGuard + ring.offset(working_set ? index : 0, qp, 0) - ring.start;
  return {unshifted + (lap + index) % kShifts * kShiftBytes, ring.offset(index, qp, 0)};
}

uint64_t SlotMap::scratch_word(AtomicOp kind, uint64_t qp, uint64_t slot, uint64_t laps) const {
  const uint64_t first = word(qp, ~slot);
  const auto bytes = static_cast<uint8_t>(ring.size);
  if (kind == AtomicOp::kAdd || kind == AtomicOp::kSwap || kind == AtomicOp::kCswap)
    return Atomic{AtomicOp::kAdd, bytes, laps * kScratchOperand}.applied_to(first);
  const Atomic repeated{kind, bytes, kScratchOperand};
  const bool changed = kind == AtomicOp::kXor ? laps % 2 == 1 : laps != 0;
  return changed ? repeated.applied_to(first) : first & repeated.mask();
}

void SlotMap::check(std::byte* destination, const Buffer* gpu, uint64_t qp, const OpRange& range,
                    uint64_t from, uint64_t length) const {
  const Op& kind = find_op(op);
  for (uint64_t done = 0; done < range.count;) {
    const uint64_t slot = (range.position + done) % ring.slots;
    const OpRange part{range.position + done, range.number + done,
                       std::min(range.count - done, ring.slots - slot)};
    const Row place = row(qp, part.position);
    const uint64_t offset = place.destination + slot * ring.stride;
    const uint64_t span = (part.count - 1) * ring.stride + length;
    if (gpu != nullptr) gpu->refresh(offset + from, span);
    const RowCheck slots(*this, destination + offset, qp, part);
    kind.transfer ? slots.transfers(place.source + slot * ring.stride, from, length)
                  : slots.atomics(kind.atomic);
    if (gpu != nullptr && !kind.transfer) gpu->publish(offset, span);
    done += part.count;
  }
}

void SlotMap::reset(const Buffer& destination) const {
  std::byte* data = destination.host();
  fill_pattern(data, destination_bytes(), background(*this));
  const Op& kind = find_op(op);
  for (uint64_t qp = 0; !kind.transfer && qp < ring.qps; ++qp) {
    for (uint64_t slot = 0; slot < scratch.slots; ++slot)
      store_word(data + scratch.offset(0, qp, slot), ring.size, scratch_word(kind.atomic, qp, slot, 0));
    for (uint64_t index = 0; index < ring.banks; ++index) {
      for (uint64_t slot = 0; slot < ring.slots; ++slot)
        store_word(data + ring.offset(index, qp, slot), ring.size, word(qp, index * ring.slots + slot));
    }
  }
  destination.publish(0, destination_bytes());
}

std::string SlotMap::name_scratch(uint64_t qp, uint64_t slot, uint64_t laps) const {
  return name_operation(ring.banks == 0 ? op : "unchecked " + op, slot + (laps - 1) * scratch.slots, qp,
                        ring.qps);
}

void SlotMap::audit(const Buffer& destination, const std::vector<uint64_t>& scratch_ops) const {
  destination.refresh(0, destination_bytes());
  const std::byte* data = destination.host();
  const auto untouched = [&, key = background(*this)](uint64_t from, uint64_t to) {
    if (const auto wrong = check_pattern(data + from, to - from, key, from))
      throw wrong->error("the guard bytes around the slots of " + op);
  };
  const Op& kind = find_op(op);
  for (uint64_t qp = 0; qp < ring.qps; ++qp) {
    for (uint64_t slot = 0; slot < scratch.slots; ++slot) {
      const uint64_t offset = scratch.offset(0, qp, slot);
      const uint64_t laps = share(scratch_ops.at(qp), slot, scratch.slots);
      if (laps == 0) continue;
      const uint64_t key = kind.transfer ? pattern_at(offset) : scratch_word(kind.atomic, qp, slot, laps);
      if (const auto wrong = check_pattern(data + offset, ring.size, key))
        throw wrong->error(name_scratch(qp, slot, laps));
    }
  }
  const uint64_t end = destination_bytes() - BufferLayout::kGuard;
  untouched(0, scratch.start);
  for (uint64_t slot = scratch.start; ring.size != ring.stride && slot < end; slot += ring.stride)
    untouched(slot + ring.size, slot + ring.stride);
  untouched(end, destination_bytes());
}

}  // namespace uctool
