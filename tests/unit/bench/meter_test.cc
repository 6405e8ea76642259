#include "bench/timing/meter.h"

#include <gtest/gtest.h>

namespace uctool {
namespace {

using namespace std::chrono_literals;

struct Arrivals {
  int times;
  Duration gap;
  uint64_t ops = 1;
};

Gaps gaps_of(uint64_t qps, std::initializer_list<Arrivals> story) {
  Meter meter;
  meter.begin(Meter::kBandwidth, {}, qps);
  Time now = meter.current().start;
  for (const Arrivals& arrivals : story) {
    for (int i = 0; i < arrivals.times; ++i) meter.add(arrivals.ops, 0, now += arrivals.gap);
  }
  meter.end();
  return meter.take_gaps();
}

TEST(Meter, AnOutageIsUnusual) {
  EXPECT_EQ(gaps_of(1, {{3000, 1ms}, {1, 4s}, {3000, 1ms}}).longest_unusual, 4s);
  EXPECT_EQ(gaps_of(4, {{1, 4s}, {3000, 1ms}}).longest_unusual, 4s);
  EXPECT_EQ(gaps_of(1, {{500, 1ms}, {3, 3s}, {500, 1ms}}).longest_unusual, 3s);
}

TEST(Meter, ASlowLinkIsNot) {
  const Gaps steady = gaps_of(1, {{50, 2s}, {1, 5s}});
  EXPECT_EQ(steady.longest, 5s);
  EXPECT_EQ(steady.longest_unusual, 0s);
  // QPs that share it deliver together, and a last flush may confirm many operations at once.
  EXPECT_EQ(gaps_of(64, {{1, 3s}, {63, 1ms}, {1, 3s}, {63, 1ms}}).longest_unusual, 0s);
  EXPECT_EQ(gaps_of(1, {{500, 10ms}, {1, 1280ms, 128}}).longest_unusual, 0s);
}

}  // namespace
}  // namespace uctool
