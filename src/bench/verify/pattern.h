#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/bytes.h"

// The bytes of an operation are little-endian words that start at its key and rise by an odd step. Each
// operation has a key of its own, so lost, stale, repeated and misplaced bytes all differ from the pattern.
namespace uctool {

inline constexpr uint64_t kPatternStep = 0x9e3779b97f4a7c15U;

/// The first difference between two runs of bytes, and up to 8 bytes of each from there.
struct Mismatch {
  size_t offset = 0;
  Blob expected;
  Blob found;

  /// The error that ends the run: "wrong data in `operation`, offset 3: expected 5a 01, found 5b 01".
  Error error(const std::string& operation) const;
};

std::optional<Mismatch> compare_bytes(const std::byte* expected, const std::byte* found, size_t length);
/// For the value that an atomic fetched.
std::optional<Mismatch> compare_words(uint64_t expected, uint64_t found, size_t bytes);

/// `offset` is that of `data` in the operation; a mismatch's is in the operation too.
void fill_pattern(std::byte* data, size_t length, uint64_t key, size_t offset = 0) noexcept;
bool matches_pattern_at_any_size(const std::byte* data, size_t length, uint64_t key, size_t offset) noexcept;
inline bool matches_pattern(const std::byte* data, size_t length, uint64_t key, size_t offset = 0) noexcept {
  if (length == sizeof key && offset == 0) return load<uint64_t>(data) == key;
  return matches_pattern_at_any_size(data, length, key, offset);
}
std::optional<Mismatch> check_pattern(const std::byte* data, size_t length, uint64_t key, size_t offset = 0);

}  // namespace uctool
