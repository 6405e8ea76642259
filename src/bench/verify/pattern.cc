#include "bench/verify/pattern.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "bench/verify/pattern_kernels.h"

namespace uctool {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
const kernels::Kernel kWidest = kernels::usable().back();

/// The 8 bytes from any offset of a pattern.
uint64_t word_at(uint64_t key, size_t offset) {
  const uint64_t low = key + offset / kWord * kPatternStep;
  const size_t shift = 8 * (offset % kWord);
  return low >> shift | (low + kPatternStep) << 1 << (63 - shift);
}

/// The words of the pattern that lie wholly in a range of 8 bytes or more. Its first and last 8 bytes cover
/// the rest.
struct WholeWords {
  WholeWords(size_t length, uint64_t key, size_t offset)
      : at(-offset % kWord),
        count((length - at) / kWord),
        first(key + (offset + at) / kWord * kPatternStep) {}

  size_t at;
  size_t count;
  uint64_t first;
};

}  // namespace

void fill_pattern(std::byte* data, size_t length, uint64_t key, size_t offset) noexcept {
  const uint64_t head = word_at(key, offset);
  if (length < kWord) return copy_bytes(data, reinterpret_cast<const std::byte*>(&head), length);
  store(data, head);
  store(data + length - kWord, word_at(key, offset + length - kWord));
  const WholeWords words(length, key, offset);
  if (words.count >= kernels::kMinWords) return kWidest.fill(data + words.at, words.count, words.first);
  for (size_t i = 0; i < words.count; ++i) store(data + words.at + kWord * i, words.first + i * kPatternStep);
}

bool matches_pattern_at_any_size(const std::byte* data, size_t length, uint64_t key, size_t offset) noexcept {
  const uint64_t head = word_at(key, offset);
  uint64_t wrong = 0;
  if (length < kWord) {
    for (size_t i = 0; i < length; ++i) wrong |= std::to_integer<uint8_t>(data[i]) ^ (head >> 8 * i & 0xff);
    return wrong == 0;
  }
  wrong = (load<uint64_t>(data) ^ head) |
          (load<uint64_t>(data + length - kWord) ^ word_at(key, offset + length - kWord));
  const WholeWords words(length, key, offset);
  if (words.count >= kernels::kMinWords)
    return wrong == 0 && kWidest.match(data + words.at, words.count, words.first);
  for (size_t i = 0; i < words.count; ++i)
    wrong |= load<uint64_t>(data + words.at + kWord * i) ^ (words.first + i * kPatternStep);
  return wrong == 0;
}

std::optional<Mismatch> check_pattern(const std::byte* data, size_t length, uint64_t key, size_t offset) {
  if (matches_pattern(data, length, key, offset)) return std::nullopt;
  std::array<std::byte, 4096> expected;
  for (size_t at = 0; at < length; at += expected.size()) {
    const size_t piece = std::min(expected.size(), length - at);
    fill_pattern(expected.data(), piece, key, offset + at);
    if (std::optional<Mismatch> mismatch = compare_bytes(expected.data(), data + at, piece)) {
      mismatch->offset += offset + at;
      return mismatch;
    }
  }
  return Mismatch{offset, {}, {}};  // It was wrong a moment ago: the bytes arrived after their completion.
}

std::optional<Mismatch> compare_bytes(const std::byte* expected, const std::byte* found, size_t length) {
  if (length == 0 || std::memcmp(expected, found, length) == 0) return std::nullopt;
  const auto at = static_cast<size_t>(std::mismatch(expected, expected + length, found).first - expected);
  const auto sample = [&](const std::byte* data) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(data);
    return Blob(bytes + at, bytes + std::min(at + 8, length));
  };
  return Mismatch{at, sample(expected), sample(found)};
}

std::optional<Mismatch> compare_words(uint64_t expected, uint64_t found, size_t bytes) {
  return compare_bytes(reinterpret_cast<const std::byte*>(&expected),
                       reinterpret_cast<const std::byte*>(&found), bytes);
}

Error Mismatch::error(const std::string& operation) const {
  const std::string detail =
      expected.empty()
          ? "the bytes were still changing after the operation had completed"
          : fmt::format("expected {:02x}, found {:02x}", fmt::join(expected, " "), fmt::join(found, " "));
  return {Fault::kCorrupt, fmt::format("wrong data in {}, offset {}: {}", operation, offset, detail)};
}

}  // namespace uctool
