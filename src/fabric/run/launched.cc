#include "fabric/run/launched.h"

#include <fmt/core.h>

#include <sstream>

#include "fabric/run/agent.h"

namespace uctool::fabric {
namespace {

/// How much later than the others a launcher may start the coordinator.
constexpr Duration kLaunchSkew = std::chrono::seconds(30);

}  // namespace

LaunchedRank::LaunchedRank(uint16_t port, Duration timeout)
    : timeout_(timeout), server_(start_job_server(port, kLaunchSkew + 2 * timeout)) {
  if (!launch_.first_on_host()) return;
  launch_.publish(fmt::format("{} {} {}", server_->port(), server_->key().secret,
                              read_host_facts(/*with_rdma=*/false).hostname));
}

std::vector<HostSpec> LaunchedRank::host_specs() {
  std::vector<HostSpec> specs;
  for (const auto& [host, line] : launch_.gather(timeout_)) {
    auto& [destination, absence] = specs.emplace_back(HostSpec{{host, 0, {"", "the job"}}});
    std::string hostname;
    if (!(std::istringstream(line.value_or("")) >> destination.port >> destination.key.secret >> hostname)) {
      absence = fmt::format("its rank did not report within {:g} s", seconds(timeout_));
    } else if (hostname != host && !resolves(host)) {
      destination.address = hostname;  // A scheduler's names need not be known to DNS.
    }
  }
  return specs;
}

void LaunchedRank::serve() {
  if (launch_.first_on_host()) server_->wait();
}

}  // namespace uctool::fabric
