#pragma once

#include <set>

#include "fabric/run/agent.h"
#include "fabric/run/fabric.h"

namespace uctool::fabric {

/// A row with what the plan alone can say, and the status `error`.
Row planned_row(const Plan& plan, const std::string& source);

/// Runs the flows of one rail on real hosts, through their agents.
class LiveRail final : public FlowRunner {
 public:
  /// An empty `port` leaves the choice to each pair. `rails` counts all of the run's, for its forecast.
  LiveRail(const FabricPlan& plan, const PortOptions& port, size_t rails, Members& members,
           const FabricHooks& hooks);

  /// Measures and analyses the rail. Call it once.
  RailReport examine();

  std::vector<FlowFigures> run(const FlowBatch& batch) override;
  bool alive(Host host) const override { return members_.alive(host); }

 private:
  FlowFigures record(const FlowBatch& batch, Flow flow, const std::optional<FlowOutcome>& outcome);
  void show_progress(const FlowBatch& batch);
  /// The counters of each of the host's ports that the rail may use, by the port's name.
  std::map<std::string, PortCounters> read_counters(size_t host, Peer& peer) const;
  void collect_host_reports();

  const FabricPlan& plan_;
  Members& members_;
  const FabricHooks& hooks_;
  size_t rails_;
  Plan flow_;
  std::vector<double> wave_totals_;
  RailReport report_;
  std::set<std::string> transports_;
  std::vector<std::map<std::string, PortCounters>> counters_before_;  ///< By host.
  Time start_;
  uint32_t rounds_begun_ = 0;
};

}  // namespace uctool::fabric
