#include "fabric/analysis/flow_runner.h"

namespace uctool::fabric {

std::vector<FlowFigures> run_cells(FlowRunner& runner, Evidence& evidence, std::span<const size_t> cells,
                                   std::optional<uint32_t> round, const Limits& limits) {
  if (cells.empty()) return {};
  FlowBatch batch{{}, round, limits};
  for (const size_t index : cells) batch.flows.push_back(evidence.cells[index].flow);
  std::vector<FlowFigures> measured = runner.run(batch);
  for (size_t i = 0; i < cells.size(); ++i) {
    Cell& cell = evidence.cells[cells[i]];
    if (measured[i].verdict > cell.figures.verdict || (measured[i].worked() && !cell.figures.failed()))
      cell.figures = measured[i];
    for (const Host host : {cell.flow.source, cell.flow.target}) {
      if (!runner.alive(host)) evidence.states[host] = HostState::kDead;
    }
  }
  return measured;
}

}  // namespace uctool::fabric
