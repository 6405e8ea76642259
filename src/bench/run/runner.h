#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/run/thread_group.h"
#include "bench/timing/monitor.h"
#include "results/result.h"

// Runs a benchmark: fill in a Plan and RunHooks, and call run_plan().
//
// 1. A ThreadGroup reaches the far end, chooses the route and CPUs, and connects each thread.
// 2. For each size, every thread runs a Job (workloads/), whose passes are timed and checked.
// 3. The threads' Measurements are merged into rows, which go to RunHooks::row.
//
// Each thread has its own Node and far end, and waits for the others only at barriers. The caller's thread is
// the first of them, and stays pinned. A Monitor thread reports progress and intervals from their Meters.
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
  /// Gets each row, and why it is slow or unstable, if it is.
  std::function<void(const Result&, const std::string& shortfall)> row;
  /// After each size: the totals so far, here and there.
  std::function<void(const std::array<Counters, 2>&)> counted;
  /// A few times a second, if it is set. It and `row` may be called from another thread, one at a time.
  std::function<void(uint64_t size, const Progress&)> progress;
  /// Once the ends are connected, after each size, and on a failure.
  std::function<void(const RunTrace&)> traced{};
  /// How long the whole run will take: at the start if the plan has a duration, then every second.
  std::function<void(Duration)> forecast{};
};

/// Runs the plan size by size. The first failure gets a row of its own, and is then thrown.
void run_plan(const Plan& plan, const RunHooks& hooks);
/// The same, with a ThreadGroup that is connected already.
void run_plan(const Plan& plan, const RunHooks& hooks, ThreadGroup& group);

}  // namespace uctool
