#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/run/runner.h"
#include "diagnose/finding.h"

// Finds out why a run failed.
namespace uctool {

inline constexpr const char* kThisHost = "this host";

struct Clue {
  std::string where;  ///< kThisHost, the far end's name, or empty for the path between them.
  Finding finding;

  /// "at node2: mlx5_0:1: the link is down; check the cable"
  std::string text() const;
};

struct Diagnosis {
  std::optional<Clue> cause;
  std::vector<Clue> others;  ///< What else may bear on it.
};

/// Goes back to the far end if the error leaves the cause open, and tells a server there what it found.
/// `trace` is the run's last, if it got that far. `on_probing` is called before any step that takes seconds.
Diagnosis diagnose_failure(const ConnectPlan& plan, const Error& error, const std::optional<RunTrace>& trace,
                           const std::function<void()>& on_probing);

}  // namespace uctool
