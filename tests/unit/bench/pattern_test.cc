#include "bench/verify/pattern.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "bench/verify/buffer_layout.h"
#include "bench/verify/pattern_kernels.h"

namespace uctool {
namespace {

size_t any_below(size_t bound) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, bound)); }

RC_GTEST_PROP(Pattern, AnyPieceIsThatPartOfTheDefinitionAndNothingElseIsWritten, (uint64_t key)) {
  const size_t shift = any_below(64);
  const size_t offset = any_below(100);
  const size_t length = any_below(1500);
  std::vector<std::byte> found(shift + length + 64);
  std::vector<std::byte> expected = found;
  for (size_t i = 0; i < length; ++i) {
    expected[shift + i] =
        static_cast<std::byte>((key + (offset + i) / 8 * kPatternStep) >> (8 * ((offset + i) % 8)));
  }
  fill_pattern(&found[shift], length, key, offset);
  RC_ASSERT(!compare_bytes(expected.data(), found.data(), found.size()).has_value());
  RC_ASSERT(matches_pattern(&found[shift], length, key, offset));
}

RC_GTEST_PROP(Pattern, AnyFlippedBitIsFoundWhereItIs, (uint64_t key)) {
  const size_t offset = any_below(100);
  std::vector<std::byte> data(1 + any_below(9000));
  const size_t at = any_below(data.size());
  fill_pattern(data.data(), data.size(), key, offset);
  const auto before = static_cast<uint8_t>(data[at]);
  data[at] ^= std::byte{1} << any_below(8);
  const Mismatch mismatch = check_pattern(data.data(), data.size(), key, offset).value_or(Mismatch{});
  RC_ASSERT(mismatch.offset == offset + at);
  RC_ASSERT(mismatch.expected.at(0) == before);
  RC_ASSERT(mismatch.found.at(0) == static_cast<uint8_t>(data[at]));
}

TEST(Pattern, EveryByteOfEveryShortRangeIsLookedAt) {
  for (size_t offset = 0; offset < 8; ++offset) {
    for (size_t length = 1; length <= 280; ++length) {
      std::vector<std::byte> data(length);
      fill_pattern(data.data(), length, length, offset);
      ASSERT_TRUE(matches_pattern(data.data(), length, length, offset));
      for (std::byte& byte : data) {
        byte = ~byte;
        ASSERT_FALSE(matches_pattern(data.data(), length, length, offset)) << offset << ' ' << length;
        byte = ~byte;
      }
    }
  }
}

TEST(Pattern, KernelsOfEveryWidthFollowTheDefinition) {
  for (const kernels::Kernel& kernel : kernels::usable()) {
    for (size_t count = kernels::kMinWords; count < 50; ++count) {
      std::vector<uint64_t> words(count + 1);
      auto* data = reinterpret_cast<std::byte*>(words.data());
      kernel.fill(data, count, 7);
      EXPECT_EQ(words.back(), 0U);
      EXPECT_TRUE(kernel.match(data, count, 7));
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(words[i]++, 7 + i * kPatternStep);
        ASSERT_FALSE(kernel.match(data, count, 7));
        --words[i];
      }
    }
  }
}

TEST(HeapSweep, OneFromAPeerMustFitItsBuffer) {
  const BufferLayout layout{16, 16, 4, 2, 1};
  EXPECT_NO_THROW((HeapSweep{layout, "put", 0, 0, 8}.require_fit(layout.bytes())));
  EXPECT_THROW((HeapSweep{layout, "put", 0, 0, 8}.require_fit(layout.bytes() - 1)), Error);
  EXPECT_THROW((HeapSweep{{16, 16, 0, UINT64_MAX, 1}, "put", 0, 0, 0}.require_fit(layout.bytes())), Error);
  EXPECT_THROW((HeapSweep{layout, "put", 0, 0, 9}.require_fit(layout.bytes())), Error);
  EXPECT_THROW((HeapSweep{{17, 16, 4, 2, 1}, "put", 0, 0, 8}.require_fit(layout.bytes())), Error);
  EXPECT_THROW((HeapSweep{{16, 16, uint64_t{1} << 60, 1, 1}, "put", 0, 0, 8}.require_fit(layout.bytes())),
               Error);
}

}  // namespace
}  // namespace uctool
