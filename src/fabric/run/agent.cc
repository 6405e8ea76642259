#include "fabric/run/agent.h"

#include <algorithm>

#include "fabric/run/flow_fields.h"
#include "fabric/run/flow_process.h"

namespace uctool::fabric {

UCTOOL_FIELDS(ServerAddress, port, secret)

namespace {

struct StartServer {
  static constexpr const char* kName = "start_server";
  using Reply = ServerAddress;
  uint16_t port = 0;
};
UCTOOL_FIELDS(StartServer, port)

struct ListInterfaces {
  static constexpr const char* kName = "list_interfaces";
  using Reply = std::vector<std::string>;
};

struct PrepareFlow {
  static constexpr const char* kName = "prepare_flow";
  using Reply = Done;
  Plan plan;
};
UCTOOL_FIELDS(PrepareFlow, plan)

struct RunFlow {
  static constexpr const char* kName = "run_flow";
  using Reply = FlowOutcome;
};

class Agent {
 public:
  explicit Agent(Session& session) : session_(session) {
    session.on_open = [this, before = session.on_open] {
      opened_ = true;
      if (before) before();
    };
  }

  ServerAddress start_server(uint16_t port) {
    if (session_.client_context != nullptr)
      throw Error(Fault::kCannotStart, "a server starts no other server");
    server_ = start_job_server(port, std::nullopt);
    return {server_->port(), server_->key().secret};
  }

  void require_trust() const {
    if (session_.client_context == nullptr || session_.client_context->trusted) return;
    throw Error(Fault::kCannotStart, "a server that is open to anyone sends only to its client",
                "give the servers a key, or use --ssh");
  }

  void prepare(Peer& peer, const Plan& plan) {
    require_trust();
    // With no host, the far end would be a child, outside this server's limits.
    if (flow_ || opened_ || plan.connect.destination.host.empty() ||
        plan.connect.threads > ServerLimits::kMostClients)
      throw Error(Fault::kBroke, "the flow is malformed, or out of turn");
    try {
      flow_.emplace(session_, plan);
    } catch (const Error& error) {
      refusal_ = {std::nullopt, error.fault, error.what()};
      return;
    }
    peer.only_request = "prepare_flow's reply";
    flow_->await_ready();
    peer.only_request = RunFlow::kName;
  }

  FlowOutcome run(Peer& peer) {
    if (refusal_) return *std::exchange(refusal_, std::nullopt);
    if (!flow_) throw Error(Fault::kBroke, "no flow is ready");
    peer.only_request = "run_flow's reply";
    FlowOutcome outcome = flow_->run();
    flow_.reset();
    peer.only_request.reset();
    return outcome;
  }

 private:
  Session& session_;
  std::unique_ptr<JobServer> server_;
  std::optional<FlowProcess> flow_;
  std::optional<FlowOutcome> refusal_;
  /// The client has opened an interface. It may then run no flow, whose end refunds all of its ClientSlot.
  bool opened_ = false;
};

/// Whether the enumerations in a row from an agent are in range, and so safe as indexes.
bool well_formed(const Result& row) {
  const auto known = [](const CounterChange& change) { return change.trouble <= Trouble::kCongestion; };
  return std::ranges::count(kRowVerdicts, row.verdict) != 0 &&
         row.layout.value_or(Layout::kShort) <= Layout::kZcopy &&
         std::ranges::all_of(row.changes[0], known) && std::ranges::all_of(row.changes[1], known);
}

FlowOutcome read_outcome(const Json& reply) {
  try {
    FlowOutcome outcome = reply.get<FlowOutcome>();
    if (outcome.row ? well_formed(*outcome.row) : outcome.fault.has_value()) return outcome;
  } catch (const Json::exception&) {
    // Reported as malformed, below.
  }
  return {std::nullopt, Fault::kBroke, "its source sent a malformed outcome"};
}

}  // namespace

std::unique_ptr<JobServer> start_job_server(uint16_t port, std::optional<Duration> timeout) {
  return std::make_unique<JobServer>(
      port, timeout, [](std::unique_ptr<ByteStream> stream, const ClientContext& client) {
        respond(std::move(stream), &client, [](Node& node) { serve_agent(node.session); });
      });
}

ServerAddress start_server(Peer& agent, uint16_t port) { return call(agent, StartServer{port}); }

std::vector<std::string> interfaces_of(Peer& agent) { return call(agent, ListInterfaces{}); }

void prepare_flow(HostPool& pool, size_t host, const Plan& plan, const std::function<void()>& then) {
  pool.ask(host, PrepareFlow::kName, PrepareFlow{plan}, [then](const Json*) { then(); });
}

void run_flow(HostPool& pool, size_t host, const std::function<void(std::optional<FlowOutcome>)>& then) {
  pool.ask(host, RunFlow::kName, nullptr, [then](const Json* reply) {
    then(reply != nullptr ? std::optional(read_outcome(*reply)) : std::nullopt);
  });
}

void serve_agent(Session& session) {
  const auto agent = std::make_shared<Agent>(session);
  serve<StartServer>(
      session, [agent](Peer&, const StartServer& request) { return agent->start_server(request.port); });
  serve<ListInterfaces>(session, [agent](Peer&, const ListInterfaces&) {
    agent->require_trust();
    return network_interfaces();
  });
  serve<PrepareFlow>(session,
                     [agent](Peer& peer, const PrepareFlow& request) { agent->prepare(peer, request.plan); });
  serve<RunFlow>(session, [agent](Peer& peer, const RunFlow&) { return agent->run(peer); });
}

}  // namespace uctool::fabric
