#include "bench/timing/histogram.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace uctool {
namespace {

TEST(Histogram, PercentilesAreWithinItsPrecisionOfTheSortedSamples) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    std::vector<uint64_t> samples(1 + random.below(3000));
    Histogram whole;
    Histogram part;
    for (uint64_t& sample : samples) {
      sample = random.next() >> (14 + random.below(50));
      (sample % 2 == 0 ? whole : part).record(sample);
    }
    whole.merge(part);
    std::sort(samples.begin(), samples.end());
    EXPECT_EQ(whole.count(), samples.size());
    EXPECT_EQ(whole.min(), samples.front());
    EXPECT_EQ(whole.max(), samples.back());
    for (const double fraction : {0.01, 0.5, 0.99, 0.999}) {
      const auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(samples.size())));
      const auto exact = static_cast<double>(samples[rank - 1]);
      EXPECT_NEAR(static_cast<double>(whole.percentile(fraction)), exact, exact * 0.002) << "seed " << seed;
    }
  }
}

TEST(Histogram, KeepsTheExtremesAndTheMean) {
  Histogram histogram;
  for (const uint64_t sample : {0U, 10U, 20U}) histogram.record(sample);
  EXPECT_EQ(histogram.mean(), 10);
  histogram.record(UINT64_MAX);
  EXPECT_GT(histogram.percentile(1), UINT64_MAX / 1000 * 998);
}

}  // namespace
}  // namespace uctool
