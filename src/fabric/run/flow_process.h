#pragma once

#include <atomic>

#include "base/shared_value.h"
#include "fabric/run/agent.h"
#include "session/rpc/channel.h"

namespace uctool::fabric {

/// One flow's run, in a process of its own, so that the agent outlives a crash or a call that never returns.
/// On a server, its QPs count against the quota of the agent's ClientSlot.
class FlowProcess {
 public:
  FlowProcess(Session& agent, const Plan& plan);
  FlowProcess(const FlowProcess&) = delete;
  FlowProcess& operator=(const FlowProcess&) = delete;
  ~FlowProcess();

  /// Returns once the flow is connected, or has failed.
  void await_ready();
  /// Starts the flow, and returns once it has ended.
  FlowOutcome run();

 private:
  using Pulse = std::atomic<uint64_t>;

  /// Waits for the process's next message, death or hang, and keeps the agent's session alive meanwhile.
  void listen();

  Session& agent_;
  Shared<Pulse> pulse_;
  std::optional<Child> child_;
  std::optional<Channel> channel_;
  std::optional<FlowOutcome> outcome_;
};

}  // namespace uctool::fabric
