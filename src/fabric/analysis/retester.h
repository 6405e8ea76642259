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
  /// Where flows compete: those among them that were short of a threshold of the user's.
  size_t short_under_load = 0;
};

/// Sweeps, flags what is far from the median, retests it, and blames.
RailAnalysis analyse_rail(FlowRunner& runner, size_t hosts, const Method& method);

}  // namespace uctool::fabric
