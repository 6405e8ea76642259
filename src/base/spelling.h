#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uctool {

/// "did you mean a or b?", for the names that `typed` misspells or is a part of. Empty if none is near.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names);

}  // namespace uctool
