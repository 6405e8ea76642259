#include "bench/verify/buffer_layout.h"

#include <fmt/core.h>

namespace uctool {
namespace {

uint64_t outcome(const Op& op, uint64_t size, uint64_t key) {
  return op.transfer ? key : atomic_for(op.atomic, size, key, ~key).applied_to(key);
}

}  // namespace

uint64_t BufferLayout::bytes() const {
  const long double total = static_cast<long double>(start) + 1.0L * banks * qps * slots * stride + kGuard;
  if (total > 0x1p46L) {
    throw Error(Fault::kMisuse, "the buffers would need more than 64 TiB",
                "use a smaller size, depth or number of queue pairs");
  }
  return static_cast<uint64_t>(total);
}

void HeapSweep::require_fit(uint64_t bytes) const {
  const bool sound = layout.banks != 0 && layout.qps != 0 && layout.slots != 0 && layout.stride != 0 &&
                     layout.size <= layout.stride && layout.bytes() <= bytes &&
                     count <= layout.qps * layout.slots &&
                     (find_op(op).transfer || layout.size == 4 || layout.size == 8);
  if (!sound) throw Error(Fault::kBroke, "a request does not fit its buffer");
}

void HeapSweep::fill(const Buffer& buffer) const {
  for_each([&, data = buffer.host()](uint64_t qp, uint64_t slot) {
    fill_pattern(data + offset(qp, slot), layout.size, key(qp, slot));
  });
  buffer.publish(offset(0, 0), layout.bank_bytes());
}

void HeapSweep::fill_outcome(std::byte* buffer) const {
  const Op& kind = find_op(op);
  for_each([&](uint64_t qp, uint64_t slot) {
    fill_pattern(buffer + offset(qp, slot), layout.size, outcome(kind, layout.size, key(qp, slot)));
  });
}

Error HeapSweep::blame(Mismatch mismatch) const {
  if (mismatch.offset < layout.start)
    return mismatch.error(fmt::format("the guard bytes before the first {}", op));
  const uint64_t index =
      std::min((mismatch.offset - layout.start) / layout.stride, layout.qps * layout.slots - 1);
  const uint64_t qp = index / layout.slots;
  const uint64_t slot = index % layout.slots;
  mismatch.offset -= layout.offset(0, qp, slot);
  const bool inside = mismatch.offset < layout.size && slot < count_on(qp);
  return mismatch.error((inside ? "" : "the guard bytes near ") + name(qp, slot));
}

}  // namespace uctool
