#pragma once

#include <string>
#include <vector>

#include "fabric/analysis/retester.h"

namespace uctool {

/// Sources down and targets across, with a legend. It fits a terminal however many hosts there are: past 32,
/// each mark is the worst of a block. The names must be printable.
std::string draw_heat_map(const fabric::RailAnalysis& analysis, const std::vector<std::string>& names,
                          bool colour);

}  // namespace uctool
