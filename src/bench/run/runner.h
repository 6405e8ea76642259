#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/run/thread_group.h"
#include "bench/timing/monitor.h"
#include "results/result.h"

namespace uctool {

/// A whole run of one subcommand, validated.
struct Plan {
  std::string test;
  ConnectPlan connect;
  Job job;  ///< Its size and depth are set for each row, and its count is shared between the threads.
  std::vector<uint64_t> sizes;
  bool depth_given = false;
  bool bidirectional = false;
  Thresholds thresholds;
  std::optional<Duration> interval;
  /// If set, latency is measured at this size alone, in a row that comes before the others.
  std::optional<uint64_t> latency_size;
};

/// What is known of a run's path, as of its last row.
struct RunTrace {
  Route route;
  std::array<PortCounters, 2> counters;  ///< Here and there.
  std::array<Placement, 2> placements;
  bool carried = false;  ///< Whether any operation has completed.
};

/// All but `row` may be left empty.
struct RunHooks {
  /// The ends are connected.
  std::function<void(const ThreadGroup&)> started;
  /// With why the row is slow or unstable, if it is.
  std::function<void(const Result&, const std::string& shortfall)> row;
  /// After each size: the totals so far, here and there.
  std::function<void(const std::array<Counters, 2>&)> counted;
  /// A few times a second, if it is set. It and `row` may be called from another thread, one at a time.
  std::function<void(uint64_t size, const Progress&)> progress;
  /// Once the ends are connected, after each size, and on a failure.
  std::function<void(const RunTrace&)> traced{};
  /// How long the whole run will take: at the start if the plan says, and else every second, by its rate.
  std::function<void(Duration)> forecast{};
};

/// Runs the plan size by size. The first failure gets a row of its own, and is then thrown.
void run_plan(const Plan& plan, const RunHooks& hooks);
/// The same, with a crew that is connected already.
void run_plan(const Plan& plan, const RunHooks& hooks, ThreadGroup& group);

}  // namespace uctool
