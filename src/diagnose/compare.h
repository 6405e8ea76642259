#pragma once

#include "diagnose/finding.h"
#include "transport/verbs/device/facts.h"

namespace uctool {

/// Where the two ports of a path differ in a way that matters. Like ports get one finding that says so.
Findings compare_ports(const PortFacts& here, const PortFacts& there);

}  // namespace uctool
