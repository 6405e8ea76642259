#pragma once

#include <map>

#include "bench/run/runner.h"
#include "diagnose/counters.h"
#include "diagnose/finding.h"
#include "fabric/analysis/retester.h"
#include "fabric/run/members.h"

// `uctool fabric` on real hosts. run_fabric() is the coordinator: it connects to an agent on every host
// (members.h), and then tests one rail after another (live_rail.h). ../analysis chooses the flows, and the
// agent at each flow's source measures it in a child process (agent.h, flow_process.h). Rows, progress and
// each rail's suspects come back through FabricHooks.
namespace uctool::fabric {

/// A whole run of `uctool fabric`, validated.
struct FabricPlan {
  std::vector<HostSpec> hosts;  ///< At least two.
  Plan flow;                    ///< For each flow, but for its destination and device. It has one size.
  Method method;
  bool all_rails = false;
  std::vector<PortOptions> rails;  ///< With none, and not `all_rails`, each pair chooses its own devices.
  uint16_t job_port = 0;
};

/// One flow's result, or, with no peer in it, the loss of its source.
struct Row {
  std::string source;
  Result result;
  std::optional<uint64_t> latency_size;
  std::optional<uint32_t> round;
  bool retest = false;
  std::string reason;
  std::string rail;
};

/// What `doctor`'s checks found on a suspect host, and which of its error counters rose during the rail.
struct HostReport {
  Findings findings;  ///< Warnings and failures.
  std::vector<CounterChange> changes;
};

struct RailReport {
  std::string rail;
  std::string transport;  ///< Several are joined with commas.
  RailAnalysis analysis;
  /// Where flows compete: the median, over the waves, of what they moved together.
  std::optional<double> total_bytes_per_s;
  std::map<Flow, std::string> failures;  ///< Why each failed, for the first 65,536.
  std::map<Host, HostReport> host_reports;
};

struct FabricHooks {
  std::function<void(const std::vector<Member>&, const std::vector<std::string>& notes)> started;
  std::function<void(const Row&)> row;
  std::function<void(const std::string& rail, const Progress&)> progress;
  std::function<void(const RailReport&)> concluded;
  /// How long the whole run will take, as well as is known so far.
  std::function<void(Duration)> forecast;
};

/// Only the coordinator is connected to every host. A host's failure is a row, not an error.
void run_fabric(const FabricPlan& plan, const FabricHooks& hooks);

}  // namespace uctool::fabric
