#pragma once

#include <optional>
#include <vector>

#include "base/verdict.h"
#include "fabric/analysis/schedule.h"

// What is known of each flow of one rail. It is kept small, since 2,048 hosts have four million.
namespace uctool::fabric {

struct FlowFigures {
  float bytes_per_s = 0;                   ///< 0 if it was not measured.
  float latency_ns = 0;                    ///< The same.
  Verdict verdict = Verdict::kUnmeasured;  ///< Or kPass, kSlow, kUnstable, kError or kCorrupt.

  bool worked() const { return verdict >= Verdict::kPass && verdict <= Verdict::kUnstable; }
  /// Whether something happened to it that a good retest cannot undo.
  bool failed() const { return verdict >= Verdict::kUnstable; }
};

struct Cell {
  Flow flow;
  FlowFigures reading;
  bool retested = false;  ///< Alone.
};

enum class HostState : uint8_t {
  kIn,
  kCut,   ///< It answers the coordinator, but fails even with a partner that works.
  kDead,  ///< It does not answer.
};

struct Evidence {
  std::vector<HostState> states;  ///< By host.
  std::vector<Cell> cells;        ///< In the order of the schedule.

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

/// 0 sets no limit.
struct Limits {
  double min_bytes_per_s = 0;
  double max_latency_ns = 0;

  static Limits around(const FlowFigures& median, const Tolerance& tolerance);

  bool short_of_bandwidth(const FlowFigures& reading) const { return reading.bytes_per_s < min_bytes_per_s; }
  bool late(const FlowFigures& reading) const {
    return max_latency_ns != 0 && reading.latency_ns > max_latency_ns;
  }
  /// Turns good into slow where a limit is passed.
  FlowFigures judge(FlowFigures reading) const;
};

}  // namespace uctool::fabric
