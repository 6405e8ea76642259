#pragma once

#include "fabric/analysis/flow_runner.h"

namespace uctool::fabric {

/// Measures every flow of the schedule once, but for those of hosts that are dead or cut off. A flow that
/// fails may take a whole time-out, so a host that fails twice in a row is set aside until the rest are done.
/// It is then tried with a reference host that works, and either counts as cut off or gets the flows that it
/// missed.
Evidence first_pass(FlowRunner& runner, size_t hosts, const std::vector<Wave>& waves);

}  // namespace uctool::fabric
