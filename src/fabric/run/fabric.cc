#include "fabric/run/fabric.h"

#include <fmt/ranges.h>

#include "fabric/analysis/rails.h"
#include "fabric/run/live_rail.h"

namespace uctool::fabric {
namespace {

/// For `-d all`: the active ports, or with no RDMA the netdevs, that at least half of the hosts have.
std::vector<PortOptions> discover_rails(const RouteConstraints& requested, const Members& members,
                                        std::vector<std::string>& notes) {
  const auto has_rdma = [](const Member& member) { return member.facts && member.facts->rdma.any_device(); };
  const bool rdma = requested.transport.empty()
                        ? std::any_of(members.all().begin(), members.all().end(), has_rdma)
                        : find_transport(requested.transport).rdma();
  std::map<std::string, PortOptions> ports;
  std::vector<std::vector<std::string>> ports_by_host;
  for (const Member& member : members.all()) {
    if (!member.facts) continue;
    std::vector<std::string>& names = ports_by_host.emplace_back();
    if (!rdma) names = member.interfaces;
    for (const PortFacts& port : member.facts->rdma.ports) {
      if (!rdma || !port.active || requested.path.ends[0].port.value_or(port.port) != port.port) continue;
      ports[names.emplace_back(port.name())] = {port.device, port.port};
    }
  }
  const Rails rails = find_rails(ports_by_host);
  if (!rails.rare.empty()) {
    notes.push_back(fmt::format("not tested, since fewer than half of the hosts have them working: {}",
                                fmt::join(rails.rare, ", ")));
  }
  if (rails.common.empty()) {
    throw Error(Fault::kCannotStart, "-d all: no device of one name works on even half of the hosts",
                "`uctool info HOST` shows what a host has");
  }
  std::vector<PortOptions> found;
  found.reserve(rails.common.size());
  for (const std::string& name : rails.common) found.push_back(rdma ? ports[name] : PortOptions{name, {}});
  return found;
}

/// Notes each host that is listed under two names, since flows between those never cross the fabric.
void note_aliases(const Members& members, std::vector<std::string>& notes) {
  std::map<std::pair<std::string, std::string>, std::string> names;
  for (const Member& member : members.all()) {
    if (!member.facts || member.facts->boot_id.empty()) continue;
    const auto [first, fresh] =
        names.emplace(std::pair(member.facts->boot_id, member.facts->network), member.name);
    if (!fresh) notes.push_back(fmt::format("{} is the same host as {}", member.name, first->second));
  }
}

}  // namespace

void run_fabric(const FabricPlan& plan, const FabricHooks& hooks) {
  const ConnectPlan& connect = plan.flow.connect;
  Members members(plan.hosts, connect.timeout, connect.route.needs_rdma_facts(), plan.job_port);
  members.require_two();
  std::vector<std::string> notes;
  note_aliases(members, notes);
  std::vector<PortOptions> rails =
      plan.all_rails ? discover_rails(connect.route, members, notes) : plan.rails;
  if (rails.empty()) rails.emplace_back();
  hooks.started(members.all(), notes);
  if (const Job& job = plan.flow.job; job.duration) {
    const Method& method = plan.method;
    const size_t waves = count_rounds(method.pattern, plan.hosts.size(), method.partners) *
                         (method.pattern == Pattern::kIncast ? 1 : 2);
    const size_t passes = waves * rails.size() * (job.latency && job.bandwidth ? 2 : 1);
    hooks.forecast(to_duration(static_cast<double>(passes) * seconds(*job.duration)));
  }

  members.on_loss = [&](size_t host) {
    Row row = planned_row(plan.flow, members[host].name);
    row.reason = members[host].loss;
    hooks.row(row);
  };
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    if (!members.alive(host)) members.on_loss(host);
  }
  for (const PortOptions& rail : rails)
    hooks.concluded(LiveRail(plan, rail, rails.size(), members, hooks).examine());
}

}  // namespace uctool::fabric
