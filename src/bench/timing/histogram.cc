#include "bench/timing/histogram.h"

#include <cmath>

namespace uctool {

void Histogram::merge(const Histogram& other) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

uint64_t Histogram::percentile(double fraction) const {
  const auto wanted = static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(count_)));
  const uint64_t rank = std::clamp<uint64_t>(wanted, 1, count_);
  size_t index = 0;
  for (uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++index];
  const size_t shift = index < kLinear ? 0 : index / (kLinear / 2) - 1;
  const uint64_t middle = ((index - shift * kLinear / 2) << shift) + (uint64_t{1} << shift) / 2;
  return std::clamp(middle, min_, max_);
}

}  // namespace uctool
