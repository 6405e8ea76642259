#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "results/read/input.h"
#include "results/read/row.h"

// Each reader hands over one row at a time, and keeps none. It adds the row's number to any Error.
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
  std::string pattern;  ///< The --pattern of a run of `fabric`.
  bool judged = false;  ///< The file has a list of suspects, even an empty one.
  std::vector<Suspect> suspects;
};

void read_csv(Input& input, const RowHandler& take);
Context read_json(Input& input, const RowHandler& take);

}  // namespace uctool::report
