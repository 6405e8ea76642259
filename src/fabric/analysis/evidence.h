#pragma once

#include <optional>
#include <vector>

#include "base/verdict.h"
#include "fabric/analysis/schedule.h"

// The analysis of one rail, with no network in it: flows are run through a FlowRunner, which tests simulate.
// analyse_rail() in retester.h takes the waves of schedule.h, measures each flow once (first_pass.h), and
// then retests what localize_faults() (blame.h) suspects until the suspects no longer change. `report` builds
// Evidence from a file, and calls median_of() and localize_faults() alone.
//
// Evidence is what is known of each flow. A Cell is kept small, since 2,048 hosts have four million.
namespace uctool::fabric {

struct FlowFigures {
  float bytes_per_s = 0;                   ///< 0 if it was not measured.
  float latency_ns = 0;                    ///< 0 if it was not measured.
  Verdict verdict = Verdict::kUnmeasured;  ///< Or kPass, kSlow, kUnstable, kError or kCorrupt.

  bool worked() const { return verdict >= Verdict::kPass && verdict <= Verdict::kUnstable; }
  /// Whether the flow was unstable, broke or had wrong data, which no good retest clears.
  bool failed() const { return verdict >= Verdict::kUnstable; }
};

struct Cell {
  Flow flow;
  FlowFigures figures;
  bool retested = false;  ///< The flow was run again, by itself.
};

enum class HostState : uint8_t {
  kIn,
  kCut,   ///< It answers the coordinator, but fails even with a partner that works.
  kDead,  ///< It does not answer.
};

struct Evidence {
  std::vector<HostState> states;  ///< By host.
  std::vector<Cell> cells;        ///< In the order of the schedule.

  /// Whether both of the flow's hosts still take part.
  bool in(Flow flow) const {
    return states[flow.source] == HostState::kIn && states[flow.target] == HostState::kIn;
  }
};

/// The median, over the hosts, of each host's median flow. Unlike the median of all flows, it stays a
/// healthy one until half of the hosts are bad.
FlowFigures median_of(const Evidence& evidence);

/// How far from the median a flow may be, as a share of it. What is empty is not compared.
struct Tolerance {
  std::optional<double> bandwidth;
  std::optional<double> latency;
};

/// The bounds past which a flow is slow. 0 sets no limit.
struct Limits {
  double min_bytes_per_s = 0;
  double max_latency_ns = 0;

  static Limits around(const FlowFigures& median, const Tolerance& tolerance);

  bool short_of_bandwidth(const FlowFigures& figures) const { return figures.bytes_per_s < min_bytes_per_s; }
  bool late(const FlowFigures& figures) const {
    return max_latency_ns != 0 && figures.latency_ns > max_latency_ns;
  }
  /// Turns kPass into kSlow if a limit is exceeded.
  FlowFigures judge(FlowFigures figures) const;
};

}  // namespace uctool::fabric
