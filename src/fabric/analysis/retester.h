#pragma once

#include "fabric/analysis/blame.h"
#include "fabric/analysis/flow_runner.h"

namespace uctool::fabric {

struct Method {
  Pattern pattern = Pattern::kAll;
  size_t partners = 0;
  Tolerance tolerance;
};

/// All that was learned of one rail.
struct RailAnalysis {
  Evidence evidence;
  FlowFigures median;
  Limits limits;
  std::vector<Suspect> suspects;
  size_t cleared = 0;  ///< Flows that were slow beside others, and not when retested.
  /// Where flows compete: how many missed a threshold of the user's under load, but met it when retested.
  size_t short_under_load = 0;
};

/// Measures the pattern's flows, retests those that failed or are far from the median, and names suspects.
RailAnalysis analyse_rail(FlowRunner& runner, size_t hosts, const Method& method);

}  // namespace uctool::fabric
