#pragma once

#include <vector>

#include "report/flows.h"
#include "report/html/html.h"

namespace uctool::report {

/// How a flow looks in a matrix, from best to worst.
enum class Shade : uint8_t { kAbsent, kUsual, kMild, kMarkedSlow, kPoor, kVeryPoor, kError, kCorrupt };

/// How many times worse than the rail's median the flow's kBytesPerS or kLatP50 is.
double shortfall(const Rail& rail, const Flow& flow, Field field);
Shade shade(const Rail& rail, const Flow& flow, Field field);

/// A figure of every source against every peer, with the `leaders`, which are the suspect hosts, first. Where
/// the other hosts are many, they are banded, and a cell shows the worst flow in it.
Html matrix(const Fabric& fabric, const Rail& rail, Field field, const std::vector<uint32_t>& leaders);

}  // namespace uctool::report
