#include <csignal>
#include <sstream>

#include "base/text.h"
#include "base/units.h"
#include "bench/run/node.h"
#include "cli/command.h"
#include "cli/common_options.h"
#include "conformance/requests.h"
#include "fabric/run/agent.h"
#include "session/server/server.h"

namespace uctool {
namespace {

void serve_all(Node& node) {
  fabric::serve_agent(node.session);
  conformance::serve_requests(node);
}

/// The address at which ssh reached this host: the third word of SSH_CONNECTION.
std::optional<std::string> address_under_ssh() {
  const char* connection = std::getenv("SSH_CONNECTION");
  std::istringstream words(connection != nullptr ? connection : "");
  std::string word;
  return words >> word >> word >> word ? std::optional(word) : std::nullopt;
}

}  // namespace

Command serve_command() {
  struct Options {
    ServerPlan plan;
    AccessOptions access;
  };
  const auto options = std::make_shared<Options>();
  ServerPlan& plan = options->plan;
  OptionGroup access{"Access", options->access.options(/*server=*/true)};
  access.options.push_back(text_option(
      "--bind", "ADDR", "Listen on this address only (default: all, IPv4 and IPv6)", plan.address));
  access.options.push_back(
      {"--once", "", "Stop after one run, with its exit status", [&plan](Text) { plan.once = true; }});
  const OptionGroup limits{
      "Limits, for all clients together",
      {integer_option<uint32_t>("--max-clients", "Clients at once; each thread of a run is one (default 256)",
                                plan.limits.clients, 1, ServerLimits::kMostClients),
       {"--max-memory", "SIZE", "Bytes of buffers (default: half of this host's memory)",
        [&plan](Text text) { plan.limits.memory = parse_size(text); }},
       integer_option<uint32_t>("--max-qps", "Queue pairs (default 16384)", plan.limits.qps, 1, UINT32_MAX)}};
  return {"serve",
          "Be the far end for other hosts",
          {access, limits},
          [options](const std::vector<std::string>&) {
            options->plan.port = options->access.port.value_or(kDefaultPort);
            options->plan.key = options->access.key(/*server=*/true);
            const auto serve = [](std::unique_ptr<ByteStream> stream, const ClientContext& client) {
              respond(std::move(stream), &client, serve_all);
            };
            // A client's process ends without returning from main().
            const auto log = [](const std::string& line) {
              say(line);
              drain_stderr();
            };
            run_server(options->plan, {serve, log});
            return kExitPassed;
          }};
}

Command respond_command() {
  const auto address = std::make_shared<std::optional<std::string>>();
  const Option ssh{"--ssh", "", "Standard input and output are an ssh connection",
                   [address](Text) { *address = address_under_ssh(); }};
  return {"respond", "", {{"Options", {ssh}}}, [address](const std::vector<std::string>&) {
            std::signal(SIGINT, SIG_IGN);
            try {
              respond(plain_stream(Fd(STDIN_FILENO), Fd(STDOUT_FILENO), *address), nullptr, serve_all);
            } catch (const Error&) {
              return kExitBroke;  // The initiator has the error, and prints it.
            }
            return kExitPassed;
          }};
}

}  // namespace uctool
