#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/flows.h"
#include "results/read/readers.h"

// `uctool report`. load_run() reads each CSV or JSON file into a Run. With a baseline, compare()
// (compare/baseline.h) holds the Runs against it. page() (html/sections.h) then makes one HTML page of them
// all. The statuses are those of the files; medians of flows and suspect hosts come from fabric/analysis.
namespace uctool::report {

/// Which subcommand's columns a file has.
enum class Kind : uint8_t { kEmpty, kWorkload, kFabric, kRegistration, kScenarios, kChecks };

/// The columns that say what was measured, and so which rows are alike. Hosts and devices are not among them.
Fields traits();
/// Names a row by its traits, leaving out the load where it is the usual one.
std::string describe(const Row& row);

struct Interval {
  double number;
  double seconds;
  double bytes_per_s;
  bool slow;
};

/// The intervals of one pass.
struct Trace {
  Row like;  ///< The row of the whole pass, or of an interval if there is none.
  std::vector<Interval> intervals;
};

/// One result file.
struct Run {
  std::string path;
  std::string name;  ///< For the page.
  Kind kind = Kind::kEmpty;
  Fields columns;
  std::vector<std::string> warnings;  ///< About columns that the file lacks.
  Context context;
  std::vector<Row> rows;  ///< All but intervals and flows.
  std::vector<Trace> traces;
  Fabric fabric;
  std::map<Verdict, size_t> statuses;  ///< How many rows have each status.

  /// How many rows have a status that is rounded() to `grade`.
  size_t count(Verdict grade) const;
};

/// Throws a Fault::kMisuse that names the file, the place and the cause.
Run load_run(const std::string& path);

}  // namespace uctool::report
