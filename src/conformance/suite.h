#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/verdict.h"
#include "conformance/fixture.h"

// The scenarios of `uctool test`: fill in a SuitePlan, make a Suite, and run() it.
//
// 1. The Suite finds the Targets: the transports that join the two hosts.
// 2. Each scenario (scenarios.cc) gets a new Fixture on each target, with its own session and far ends.
// 3. Its body (bodies.h) throws on wrong behaviour, and its CounterRules confirm the mechanism used.
//
// Scenarios run one at a time in the caller's thread, which also gets each result.
namespace uctool::conformance {

struct ScenarioResult {
  const Scenario& scenario;
  const Target& target;
  Verdict verdict = Verdict::kPass;
  std::string reason{};
  double seconds = 0;

  std::string_view status() const { return name(verdict); }
};

/// Those whose names match one of the globs in a list, and that make sense on `transport` if there is one.
std::vector<const Scenario*> choose_scenarios(const std::string& filter, const TransportInfo* transport);
/// For when that leaves none.
Error no_scenario(const std::string& filter);

/// The chosen scenarios on every transport that joins the two hosts, or on the one named.
class Suite {
 public:
  /// Throws if the far end cannot be reached, a named transport cannot run, an RDMA device has no working
  /// path, or there is nothing to run. The plan must outlive it.
  explicit Suite(const SuitePlan& plan);

  const std::vector<Target>& targets() const { return targets_; }
  /// Why a transport that the hosts have was left out.
  const std::vector<std::string>& notes() const { return notes_; }

  /// Goes on past failures; only an interruption, or an error from `report`, stops it.
  void run(const std::function<void(const ScenarioResult&)>& report) const;

 private:
  void find_targets();
  void add_unnamed(const Route& best, const std::vector<int>& cpus, const std::string& peer_name);
  /// Finds out whether the transports can open with the memory that was asked for.
  void try_targets();
  ScenarioResult attempt(const Scenario& scenario, const Target& target) const;

  const SuitePlan& plan_;
  std::vector<Target> targets_;
  std::vector<std::string> notes_;
};

}  // namespace uctool::conformance
