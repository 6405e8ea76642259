#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace uctool {

/// One entry of a scatter list. Only zcopy looks at the key.
struct Iov {
  std::byte* data = nullptr;
  size_t length = 0;
  uint32_t lkey = 0;
};
using IovList = std::span<const Iov>;

/// The longest scatter list that the protocol layer takes.
inline constexpr size_t kMaxIov = 4;

/// An entry for unregistered bytes that are only read.
inline Iov source_iov(const void* data, size_t length) noexcept {
  return {static_cast<std::byte*>(const_cast<void*>(data)), length};
}

inline size_t total_length(IovList iov) noexcept {
  size_t length = 0;
  for (const Iov& entry : iov) length += entry.length;
  return length;
}

[[gnu::always_inline]] inline void gather(std::byte* to, IovList iov) noexcept {
  for (const Iov& entry : iov) {
    copy_bytes(to, entry.data, entry.length);
    to += entry.length;
  }
}

[[gnu::always_inline]] inline void scatter(IovList iov, const std::byte* from) noexcept {
  for (const Iov& entry : iov) {
    copy_bytes(entry.data, from, entry.length);
    from += entry.length;
  }
}

/// A copy of a scatter list of up to kMaxIov entries, used up from the front.
class IovCursor {
 public:
  IovCursor() = default;
  explicit IovCursor(IovList iov) noexcept : left_(total_length(iov)) {
    std::copy_if(iov.begin(), iov.end(), entries_.begin(),
                 [](const Iov& entry) { return entry.length != 0; });
  }

  size_t left() const noexcept { return left_; }

  /// The next bytes, as many as fit in `max_bytes` and in the entries of `out`.
  IovList peek(size_t max_bytes, std::span<Iov> out) const noexcept {
    size_t count = 0;
    for (size_t bytes = std::min(max_bytes, left_); bytes != 0 && count < out.size(); ++count) {
      out[count] = entries_[first_ + count];
      out[count].length = std::min(out[count].length, bytes);
      bytes -= out[count].length;
    }
    return out.first(count);
  }

  void skip(size_t bytes) noexcept {
    left_ -= bytes;
    while (bytes != 0) {
      Iov& entry = entries_[first_];
      const size_t step = std::min(bytes, entry.length);
      entry.data += step;
      entry.length -= step;
      bytes -= step;
      if (entry.length == 0) ++first_;
    }
  }

  /// Copies `length` bytes, which must not pass the end, into the front of the list.
  void write(const std::byte* from, size_t length) noexcept {
    std::array<Iov, kMaxIov> pieces;
    scatter(peek(length, pieces), from);
    skip(length);
  }

 private:
  std::array<Iov, kMaxIov> entries_{};
  size_t first_ = 0;
  size_t left_ = 0;
};

}  // namespace uctool
