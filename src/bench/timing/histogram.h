#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace uctool {

/// Counts any number of samples in constant space. Values below 512 are kept exactly, and larger ones to
/// within 0.2%. The least, the greatest and the mean are exact.
class Histogram {
 public:
  void record(uint64_t value) noexcept {
    const unsigned shift = static_cast<unsigned>(std::bit_width(value | (kLinear - 1))) - kBits;
    ++buckets_[shift * kLinear / 2 + (value >> shift)];
    ++count_;
    sum_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }
  void merge(const Histogram& other);

  uint64_t count() const { return count_; }
  /// These need at least one sample.
  uint64_t min() const { return min_; }
  uint64_t max() const { return max_; }
  double mean() const { return static_cast<double>(sum_) / static_cast<double>(count_); }
  /// The least value that at least `fraction` of the samples do not exceed.
  uint64_t percentile(double fraction) const;

 private:
  static constexpr unsigned kBits = 9;
  static constexpr uint64_t kLinear = 1U << kBits;

  std::vector<uint64_t> buckets_ = std::vector<uint64_t>((64 - kBits + 2) * kLinear / 2);
  uint64_t count_ = 0;
  uint64_t sum_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
};

}  // namespace uctool
