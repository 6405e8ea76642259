#pragma once

#include <nlohmann/json_fwd.hpp>

#include "results/read/readers.h"

// Each takes a JSON file's object, without its rows.
namespace uctool::report {

/// Throws a Fault::kMisuse unless it is a result file that this release can read.
void check_schema(const nlohmann::json& file);
/// Passes over whatever is absent or has another shape.
Context context_of(const nlohmann::json& file);

}  // namespace uctool::report
