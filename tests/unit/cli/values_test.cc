#include "cli/values.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(Values, SizesAsPeopleTypeThem) {
  for (const char* text :
       {"4096", "4K", "4k", "4KB", "4kb", "4KiB", "4kib", "4 K", " 4K ", "4096B", "0.00390625M"}) {
    EXPECT_EQ(parse_size(text), 4096U) << text;
  }
  for (const char* text : {"", "K", "-1", "1.5", "4Q", "4KK", "4Kxb", "4iB", "nan", "inf", "1e30", "0x10"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
  for (const uint64_t size : {0UL, 1UL, 1025UL, 3UL << 20, 1UL << 40})
    EXPECT_EQ(parse_size(format_size(size)), size);
}

TEST(Values, SizeLists) {
  EXPECT_THAT(parse_sizes("8, 4K,1M"), ElementsAre(8, 4096, 1 << 20));
  EXPECT_THAT(parse_sizes("0:4,3:13"), ElementsAre(0, 1, 2, 4, 3, 6, 12));
  for (const char* text : {"8,", "8:", "16:8", "1:2:4", "2T", "4,096"})
    EXPECT_THROW(parse_sizes(text), Error) << text;
}

TEST(Values, Counts) {
  for (const char* text : {"1100000", "1.1e6", "1.1M", "1100k"})
    EXPECT_EQ(parse_count(text, 1), 1'100'000U) << text;
  for (const char* text : {"0", "1.5", "10,000", "5x", "1e16"})
    EXPECT_THROW(parse_count(text, 1), Error) << text;
  EXPECT_EQ(parse_integer("0x8001", 0, UINT16_MAX), 0x8001U);
  EXPECT_EQ(parse_integer("010", 0, 99), 10U);
  EXPECT_THROW(parse_integer("256", 0, 255), Error);
}

TEST(Values, Times) {
  EXPECT_EQ(parse_duration("10"), 10s);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5 min"), 90s);
  EXPECT_EQ(parse_nanoseconds("2µs", true), 2000);
  EXPECT_THROW(parse_nanoseconds("2", true), Error);
  EXPECT_THROW(parse_duration("0s"), Error);
}

TEST(Values, BitsAndBytesDifferByCase) {
  const auto bytes_per_s = [](const char* text) {
    Thresholds thresholds;
    parse_min_bandwidth(text, thresholds);
    return thresholds.min_bytes_per_s.value_or(0);
  };
  for (const char* text : {"400Gb/s", "400 Gbps", "400Gbit/s", "50GB/s", "0.4Tb/s"})
    EXPECT_EQ(bytes_per_s(text), 50e9) << text;
  for (const char* text : {"400", "400G", "45GiB/s", "101%"}) EXPECT_THROW(bytes_per_s(text), Error) << text;
  EXPECT_EQ(parse_rate("2.5M/s"), 2.5e6);
}

TEST(Text, ControlsAreDefusedAndLettersKept) {
  EXPECT_EQ(printable("a\x1b[0m\n\xc2\x9bµ"), "a\\x1b[0m\\x0a\\u009bµ");
  EXPECT_EQ(shell_words({"put", "-s", "8:1M", "a b", "it's", "", "$(x)"}),
            "put -s 8:1M 'a b' 'it'\\''s' '' '$(x)'");
}

}  // namespace
}  // namespace uctool
