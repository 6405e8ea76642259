#pragma once

#include <vector>

#include "report/compare/comparison.h"
#include "report/run.h"

namespace uctool::report {

/// Holds every run against the baseline. `tolerance` is a fraction. Throws a Fault::kMisuse if the files have
/// nothing to compare.
Comparison compare(const std::vector<Run>& runs, const Run& baseline, double tolerance);

/// The part of compare() that is about fabrics.
void compare_flows(const std::vector<Run>& runs, const Run& baseline, Comparison& result);

}  // namespace uctool::report
