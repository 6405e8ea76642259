#pragma once

#include "results/sink.h"

namespace uctool {

/// JUnit XML, with a suite for each transport. It reads the columns scenario, tl, status, reason and seconds.
std::unique_ptr<Sink> make_junit_sink(std::vector<Column> columns, OutputFile& file);

}  // namespace uctool
