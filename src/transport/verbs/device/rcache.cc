#include "transport/verbs/device/rcache.h"

namespace uctool {

MemHandle RegistrationCache::get(Iov range, Access access) {
  Span span{access, range.data, range.data + std::max<size_t>(range.length, 1)};
  if (const auto [first, last] = neighbours(span); first != last) {
    if (first->first.start <= span.start && span.end <= first->first.end) {
      ++counts_.hits;
      return use(first->second);
    }
    span.start = std::min(span.start, first->first.start);
    span.end = std::max(span.end, std::prev(last)->first.end);
  }
  MemHandle handle = register_making_room(span);
  for (auto [place, last] = neighbours(span); place != last; ++counts_.merges) place = forget(place);
  const auto entry = idle_.insert(idle_.end(), {span, std::move(handle)});
  idle_bytes_ += span.length();
  index_.emplace(span, entry);
  return use(entry);
}

void RegistrationCache::before_unmap(const std::byte* data, size_t length) noexcept {
  for (auto place = index_.begin(); place != index_.end();) {
    const bool overlaps = place->first.start < data + length && data < place->first.end;
    counts_.invalidations += overlaps ? 1 : 0;
    place = overlaps ? forget(place) : std::next(place);
  }
}

auto RegistrationCache::neighbours(const Span& span) -> std::pair<Index::iterator, Index::iterator> {
  if (span.access != Access::kLocal) return index_.equal_range(span);
  auto first = index_.lower_bound({span.access, span.start, span.start});
  // MRs with Access::kLocal sort before the others.
  if (first != index_.begin() && std::prev(first)->first.end > span.start) --first;
  return {first, index_.lower_bound({span.access, span.end, span.end})};
}

/// If registering fails, evicts the idle MRs and retries: they may have used up the locked memory or the
/// keys.
MemHandle RegistrationCache::register_making_room(const Span& span) {
  try {
    return register_({span.start, span.length()}, span.access);
  } catch (const Error&) {
    if (idle_.empty()) throw;
  }
  evict_down_to(0);
  return register_({span.start, span.length()}, span.access);
}

MemHandle RegistrationCache::use(Entries::iterator entry) {
  if (entry->users++ == 0) {
    busy_.splice(busy_.end(), idle_, entry);
    idle_bytes_ -= entry->span.length();
  }
  const MemHandle& handle = entry->handle;
  return {handle.lkey, handle.key, {this, [this, entry](const void*) { release(entry); }}, handle.chunks};
}

void RegistrationCache::release(Entries::iterator entry) noexcept {
  if (--entry->users != 0) return;
  if (!entry->indexed) {
    busy_.erase(entry);
    return;
  }
  // An MR larger than the whole cache is evicted first, so that it does not push the others out.
  idle_.splice(entry->span.length() > max_idle_bytes_ ? idle_.begin() : idle_.end(), busy_, entry);
  idle_bytes_ += entry->span.length();
  evict_down_to(max_idle_bytes_);
}

auto RegistrationCache::forget(Index::iterator place) noexcept -> Index::iterator {
  const Entries::iterator entry = place->second;
  entry->indexed = false;
  if (entry->users == 0) {
    idle_bytes_ -= entry->span.length();
    idle_.erase(entry);
  }
  return index_.erase(place);
}

void RegistrationCache::evict_down_to(size_t bytes) noexcept {
  for (; idle_bytes_ > bytes; ++counts_.evictions) forget(index_.find(idle_.front().span));
}

}  // namespace uctool
