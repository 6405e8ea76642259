#pragma once

#include <vector>

#include "results/result.h"
#include "results/sink.h"

namespace uctool {

/// The benchmark columns. The table leaves out the groups that are not measured.
std::vector<Column> result_columns(bool latency, bool bandwidth, bool intervals = false, bool link = false,
                                   bool gpu = false);
std::vector<Value> result_values(const Result& row);

}  // namespace uctool
