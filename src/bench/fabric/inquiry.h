#pragma once

#include "bench/fabric/blame.h"
#include "bench/fabric/testbed.h"

namespace uctool::fabric {

struct Method {
  Pattern pattern = Pattern::kAll;
  size_t partners = 0;
  Tolerance tolerance;
};

/// All that was learned of one rail.
struct Conclusion {
  Evidence evidence;
  Reading median;
  Limits limits;
  std::vector<Suspect> suspects;
  size_t cleared = 0;  ///< Flows that were slow beside others, and not when retested.
  /// Where flows compete: those among them that were short of a threshold of the user's.
  size_t short_under_load = 0;
};

/// Sweeps, flags what is far from the median, retests it, and blames.
Conclusion inquire(Testbed& testbed, size_t hosts, const Method& method);

}  // namespace uctool::fabric
