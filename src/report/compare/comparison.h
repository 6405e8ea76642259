#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "report/top.h"
#include "results/read/row.h"

namespace uctool::report {

/// From best to worst. The last three are regressions.
enum class Change : uint8_t { kSame, kBetter, kWorse, kMissing, kFailed };
std::string_view name(Change outcome);

struct Figure {
  Field field;
  std::string_view name;
  Unit unit;  ///< More is better, except of time.
};
inline constexpr Figure kBandwidth{kBytesPerS, "bandwidth", Unit::kBandwidth};
inline constexpr Figure kLatency{kLatP50, "median latency", Unit::kTime};

/// One figure beside the baseline's, or a row that gave none.
struct Finding {
  Change outcome;
  std::string file;
  std::string row;
  std::string what;  ///< The figure's name, or what went wrong.
  Unit unit = Unit::kTime;
  double before = kNothing;
  double after = kNothing;

  /// "-12.5%", or "" without both figures.
  std::string change() const;
  /// For a terminal.
  std::string sentence() const;
};

struct Comparison {
  double tolerance = 0;
  Top<Finding> findings;  ///< The worst first.
  std::array<size_t, 5> counts{};
  size_t matched = 0;
  size_t unmatched = 0;  ///< Rows that the baseline has nothing like.
  size_t unusable = 0;   ///< Rows that failed in the baseline.

  size_t count(Change outcome) const { return counts[static_cast<size_t>(outcome)]; }
  bool regressed() const {
    return count(Change::kWorse) + count(Change::kMissing) + count(Change::kFailed) != 0;
  }
  std::string summary() const;

  // Each of these calls `label()` for the row's name only if the finding is among those kept.
  template <class Label>
  void hold(const std::string& file, const Figure& figure, double before, double after, Label label) {
    // Slack for rounding, so that one run's CSV and JSON agree at a tolerance of 0.
    constexpr double kRounding = 1e-6;
    const double loss = (after / before - 1) * (figure.unit == Unit::kTime ? 1 : -1);
    const bool beyond = std::abs(loss) > tolerance + kRounding;
    const Change outcome = !beyond ? Change::kSame : loss > 0 ? Change::kWorse : Change::kBetter;
    add(outcome, beyond ? std::abs(loss) : 0, [&] {
      return Finding{outcome, file, label(), std::string(figure.name), figure.unit, before, after};
    });
  }
  template <class Label>
  void missing(const Figure& figure, double before, Label label) {
    add(Change::kMissing, 0, [&] {
      return Finding{Change::kMissing, "", label(), std::string(figure.name), figure.unit, before};
    });
  }
  template <class Label>
  void failed(const std::string& file, const std::string& what, Label label) {
    add(Change::kFailed, 0, [&] { return Finding{Change::kFailed, file, label(), what}; });
  }

 private:
  template <class Make>
  void add(Change outcome, double weight, Make make) {
    ++counts[static_cast<size_t>(outcome)];
    findings.offer(static_cast<double>(outcome) + std::min(weight / (1 + weight), 0.999), make);
  }
};

}  // namespace uctool::report
