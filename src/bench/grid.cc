#include "bench/grid.h"

#include <fmt/core.h>

namespace uctool {
namespace {

uint64_t outcome(const Op& op, uint64_t size, uint64_t key) {
  return op.transfer ? key : atomic_for(op.atomic, size, key, ~key).applied_to(key);
}

}  // namespace

uint64_t Grid::bytes() const {
  const long double total = static_cast<long double>(start) + 1.0L * banks * links * slots * stride + kGuard;
  if (total > 0x1p46L) {
    throw Error(Fault::kMisuse, "the buffers would need more than 64 TiB",
                "use a smaller size, depth or number of queue pairs");
  }
  return static_cast<uint64_t>(total);
}

void Round::require_fit(uint64_t bytes) const {
  const bool sound = grid.banks != 0 && grid.links != 0 && grid.slots != 0 && grid.stride != 0 &&
                     grid.size <= grid.stride && grid.bytes() <= bytes && count <= grid.links * grid.slots &&
                     (find_op(op).transfer || grid.size == 4 || grid.size == 8);
  if (!sound) throw Error(Fault::kBroke, "a request does not fit its buffer");
}

void Round::fill(const Buffer& buffer) const {
  for_each([&, data = buffer.host()](uint64_t link, uint64_t slot) {
    fill_pattern(data + offset(link, slot), grid.size, key(link, slot));
  });
  buffer.publish(offset(0, 0), grid.bank_bytes());
}

void Round::fill_outcome(std::byte* buffer) const {
  const Op& kind = find_op(op);
  for_each([&](uint64_t link, uint64_t slot) {
    fill_pattern(buffer + offset(link, slot), grid.size, outcome(kind, grid.size, key(link, slot)));
  });
}

Error Round::blame(Mismatch mismatch) const {
  if (mismatch.offset < grid.start)
    return mismatch.error(fmt::format("the guard bytes before the first {}", op));
  const uint64_t index = std::min((mismatch.offset - grid.start) / grid.stride, grid.links * grid.slots - 1);
  const uint64_t link = index / grid.slots;
  const uint64_t slot = index % grid.slots;
  mismatch.offset -= grid.offset(0, link, slot);
  const bool inside = mismatch.offset < grid.size && slot < count_on(link);
  return mismatch.error((inside ? "" : "the guard bytes near ") + name(link, slot));
}

}  // namespace uctool
