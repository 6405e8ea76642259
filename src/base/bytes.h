#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "base/error.h"

namespace uctool {

static_assert(std::endian::native == std::endian::little, "uctool's wire formats are little-endian structs");

/// Opaque bytes for the peer: an endpoint's address, or a packed remote key.
using Blob = std::vector<uint8_t>;

template <class T>
T load(const void* from) noexcept {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(void* to, const T& value) noexcept {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
Blob to_blob(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would leak to the peer");
  Blob blob(sizeof value);
  store(blob.data(), value);
  return blob;
}

template <class T>
T from_blob(const Blob& blob) {
  if (blob.size() != sizeof(T)) throw Error(Fault::kCannotStart, "the peer sent a malformed address or key");
  return load<T>(blob.data());
}

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

/// Whether [offset, offset + length) lies inside `size` bytes. Safe against overflow.
constexpr bool within(uint64_t offset, uint64_t length, uint64_t size) {
  return length <= size && offset <= size - length;
}

/// memcpy that does up to 128 bytes in line, with two overlapping moves.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, size_t length) noexcept {
  const auto both_ends = [&]<size_t N>() __attribute__((always_inline)) {
    std::memcpy(to, from, N);
    std::memcpy(to + length - N, from + length - N, N);
  };
  if (__builtin_constant_p(length) && length == 8) {
    std::memcpy(to, from, 8);
  } else if (length - 8 <= 8) [[likely]] {
    both_ends.template operator()<8>();
  } else if (length > 128) {
    std::memcpy(to, from, length);
  } else if (length > 64) {
    both_ends.template operator()<64>();
  } else if (length > 32) {
    both_ends.template operator()<32>();
  } else if (length > 16) {
    both_ends.template operator()<16>();
  } else if (length >= 4) {
    both_ends.template operator()<4>();
  } else if (length >= 2) {
    both_ends.template operator()<2>();
  } else if (length == 1) {
    *to = *from;
  }
}

/// Unpredictable bits from the kernel, for tokens and seeds.
uint64_t random_word();

}  // namespace uctool
