#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace uctool {

/// How a buffer that is registered as several MRs is cut into chunks. Offsets count from its first byte.
struct Chunking {
  uint64_t length;  ///< Of the whole buffer.
  uint64_t size;    ///< Of a whole chunk: a power of two.
  uint64_t lead;    ///< What the first chunk lacks, so that every edge is at an aligned address.

  static Chunking of(const std::byte* data, uint64_t length, uint64_t size) noexcept {
    return {length, size, reinterpret_cast<uintptr_t>(data) % std::min<uint64_t>(size, 4096)};
  }

  size_t count() const noexcept { return (lead + length + size - 1) / size; }
  uint64_t start(size_t index) const noexcept { return index == 0 ? 0 : index * size - lead; }
  uint64_t end(size_t index) const noexcept { return std::min(length, start(index + 1)); }

  // Whatever lies past the end counts as part of the last chunk, whose key then refuses it.
  size_t index(uint64_t offset) const noexcept {
    return offset < length ? (lead + offset) / size : count() - 1;
  }
  /// Bytes from `offset` to the next edge.
  uint64_t room(uint64_t offset) const noexcept {
    const size_t next = index(offset) + 1;
    return next == count() ? UINT64_MAX : start(next) - offset;
  }
};

}  // namespace uctool
