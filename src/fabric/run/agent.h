#pragma once

#include <functional>

#include "bench/run/runner.h"
#include "session/launch/host_pool.h"
#include "session/server/server.h"

// The agent is the coordinator's far end on each host. It measures flows on request, as an ordinary client of
// the target's server, so hosts hold connections only to their partners of the moment.
namespace uctool::fabric {

/// What came of one flow.
struct FlowOutcome {
  std::optional<Result> row;  ///< Empty if it failed in set-up.
  std::optional<Fault> fault;
  std::string reason;  ///< Why it failed, or fell short.
  /// The hosts share no clock, so the bandwidth pass is placed by the two messages around it: it started this
  /// long after run_flow() came, and ended this long before the reply went.
  Duration started{};
  Duration ended{};
};

/// Where a server that was started for the job listens.
struct ServerAddress {
  uint16_t port = 0;
  std::string secret;
};

/// A JobServer that serves all requests.
std::unique_ptr<JobServer> start_job_server(uint16_t port, std::optional<Duration> timeout);

/// Has an agent that ssh started run a JobServer, for as long as the agent lasts.
ServerAddress start_server(Peer& agent, uint16_t port);
/// network_interfaces() on the agent's host.
std::vector<std::string> interfaces_of(Peer& agent);

/// Has a host connect as the plan says, and wait for run_flow(), though not for more than half a time-out.
void prepare_flow(HostPool& pool, size_t host, const Plan& plan, const std::function<void()>& then);
/// Starts the flow that the host has prepared. The outcome is empty if the host was lost.
void run_flow(HostPool& pool, size_t host, const std::function<void(std::optional<FlowOutcome>)>& then);

void serve_agent(Session& session);

}  // namespace uctool::fabric
