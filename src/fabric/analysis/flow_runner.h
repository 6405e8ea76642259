#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fabric/analysis/evidence.h"

namespace uctool::fabric {

/// Flows to run at once.
struct FlowBatch {
  std::vector<Flow> flows;
  std::optional<uint32_t> round;  ///< Empty for a retest.
  Limits limits;
};

/// Runs flows for the analysis: on real hosts, or on a test's simulated ones.
class FlowRunner {
 public:
  /// The figures of each flow, judged by the user's thresholds and the batch's limits.
  virtual std::vector<FlowFigures> run(const FlowBatch& batch) = 0;
  virtual bool alive(Host host) const = 0;

 protected:
  ~FlowRunner() = default;
};

/// Runs those cells at once, records what came of them and which hosts have died, and returns the figures.
/// A failure stays on record, whatever follows it.
std::vector<FlowFigures> run_cells(FlowRunner& runner, Evidence& evidence, std::span<const size_t> cells,
                                   std::optional<uint32_t> round, const Limits& limits);

}  // namespace uctool::fabric
