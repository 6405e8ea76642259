#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "results/read/input.h"
#include "results/read/row.h"

// Each reader hands over one row at a time, and keeps none. It adds the row's place to a Fault::kMisuse.
namespace uctool::report {

using RowHandler = std::function<void(const Row&)>;

struct Suspect {
  std::string host;
  std::string peer;  ///< If only what passes between the two is at fault.
  std::string rail;
  std::string kind;
  std::string reason;
  std::vector<std::string> evidence;
};

/// What JSON holds besides its rows.
struct Context {
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<std::string> notes;
  std::string error;    ///< What stopped the run.
  std::string pattern;  ///< Of a fabric.
  bool judged = false;  ///< It has a list of suspects, if only an empty one.
  std::vector<Suspect> suspects;
};

void read_csv(Input& input, const RowHandler& take);
Context read_json(Input& input, const RowHandler& take);

}  // namespace uctool::report
