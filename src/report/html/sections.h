#pragma once

#include <string>
#include <vector>

#include "report/compare/comparison.h"
#include "report/html/html.h"
#include "report/run.h"

// The parts of the page. Each is empty if the runs have nothing for it.
namespace uctool::report {

struct Report {
  std::vector<Run> runs;
  std::optional<Run> baseline;
  std::optional<Comparison> comparison;
};

/// The whole page, which loads nothing and runs no script.
std::string page(const Report& report);

/// Plots of the workloads' or of reg's rows by size, with the baseline dashed.
Html size_plots(const Report& report, Kind kind);
/// The workloads' rows that have no range of sizes to be plotted over.
Html single_rows(const Report& report);
Html interval_plots(const Report& report);

struct FabricPart {
  Html html;
  size_t standing_out = 0;  ///< Hosts and flows, if the file has no list of suspects.
};
FabricPart fabric_part(const Run& run);

struct NamedRow {
  std::string name;
  const Row* row;
};
/// A table with the columns that suit the kind. A long one keeps the rows that did not pass.
Html rows_table(Kind kind, std::vector<NamedRow> rows);
Html comparison_table(const Comparison& comparison);

}  // namespace uctool::report
