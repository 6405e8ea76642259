#include "conformance/suite.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/units.h"
#include "session/rpc/socket.h"

namespace uctool::conformance {
namespace {

using Needs = TransportInfo::Needs;

/// The most far ends that a scenario has.
constexpr size_t kFarCpus = 4;

Settings obeyed_by(const TransportInfo& transport, Settings settings) {
  const auto obeyed = transport.settings_in_force(settings);
  std::erase_if(settings.given, [&](const auto& setting) { return !obeyed.contains(setting.first); });
  return settings;
}

}  // namespace

std::vector<const Scenario*> choose_scenarios(const std::string& filter, const TransportInfo* transport) {
  const std::vector<std::string> globs = split_list(filter);
  std::vector<const Scenario*> chosen;
  for (const Scenario& scenario : scenarios()) {
    const std::string name(scenario.name);
    const auto matches = [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; };
    if (std::ranges::any_of(globs, matches) && (transport == nullptr || scenario.scope.includes(*transport)))
      chosen.push_back(&scenario);
  }
  return chosen;
}

Error no_scenario(const std::string& filter) {
  return {Fault::kCannotStart, fmt::format("no scenario matches '{}' on the transports chosen", filter),
          "`uctool test --list` names the scenarios"};
}

Suite::Suite(const SuitePlan& plan) : plan_(plan) {
  try {
    find_targets();
    try_targets();
  } catch (Error& error) {
    if (error.fault == Fault::kBroke) error.fault = Fault::kCannotStart;
    throw;
  }
  for (const auto& [key, value] : plan.ends.route.settings.given) {
    const auto obeys = [&name = key](const Target& target) { return target.settings.given.contains(name); };
    if (std::ranges::none_of(targets_, obeys))
      throw Error(Fault::kMisuse, fmt::format("--set {} applies to none of the transports here", key));
  }
  std::erase_if(targets_, [&](const Target& target) {
    return choose_scenarios(plan.filter, target.route.transport).empty();
  });
  if (targets_.empty()) throw no_scenario(plan.filter);
}

void Suite::find_targets() {
  const Destination& destination = plan_.ends.destination;
  RouteConstraints requested = plan_.ends.route;
  const bool named = !requested.transport.empty();
  if (!named) requested.settings = {};

  Node node(plan_.ends.timeout);
  const FarEnd far_end(node.session, destination);
  std::array hosts = {far_end.peer().own_facts(requested.needs_rdma_facts()),
                      far_end.greet(requested.needs_rdma_facts())};
  if (!destination.launcher.empty()) hosts[0].ip = source_address_for(hosts[1].ip);
  const std::string peer_name = destination.host.empty() ? "this host" : destination.host;
  // With no transport named, this throws where there is an RDMA device and no path: that must not pass.
  const Route best = choose_route(requested, hosts, peer_name);
  const std::vector<int> cpus = far_end.pick_cpus(kFarCpus, best.path.ends[1].device, {});
  if (named) {
    targets_.push_back({best, requested.settings, cpus});
  } else {
    add_unnamed(best, cpus, peer_name);
  }
}

void Suite::add_unnamed(const Route& best, const std::vector<int>& cpus, const std::string& peer_name) {
  const auto& ends = plan_.ends.route.path.ends;
  const bool named_device = !ends[0].device.empty() || !ends[1].device.empty();
  for (const TransportInfo& transport : transports()) {
    const bool lacking = transport.rdma() && transport.needs > best.transport->needs;
    const bool too_near = (transport.needs == Needs::kOneProcess && !plan_.ends.destination.host.empty()) ||
                          (transport.needs == Needs::kOneHost && !best.hosts[0].same_host(best.hosts[1]));
    if (lacking || too_near || (named_device && transport.rdma() != best.transport->rdma())) continue;
    const RouteConstraints requested{std::string(transport.name), plan_.ends.route.path,
                                     obeyed_by(transport, plan_.ends.route.settings)};
    try {
      targets_.push_back({choose_route(requested, best.hosts, peer_name), requested.settings, cpus});
    } catch (const Error& error) {
      if (error.fault != Fault::kMisuse) throw;
      notes_.push_back(fmt::format("{} is left out: {}", transport.name, error.what()));
    }
  }
}

void Suite::try_targets() {
  const bool named = !plan_.ends.route.transport.empty();
  if (!named && std::ranges::none_of(plan_.ends.memory, &MemoryType::on_gpu)) return;
  std::vector<Target> usable;
  for (const Target& target : targets_) {
    try {
      (void)Fixture(plan_, target, {}, "");
      usable.push_back(target);
    } catch (const Error& error) {
      if (error.code != EOPNOTSUPP || (usable.empty() && &target == &targets_.back())) throw;
      notes_.push_back(fmt::format("{} is left out: {}", target.route.transport->name, error.what()));
    }
  }
  targets_ = std::move(usable);
}

ScenarioResult Suite::attempt(const Scenario& scenario, const Target& target) const {
  ScenarioResult outcome{scenario, target};
  const Time start = Clock::now();
  try {
    Fixture(plan_, target, scenario.setup, scenario.settings).run(scenario);
  } catch (const Error& error) {
    throw_if_interrupted();                // A signal to the whole group may end a far end first.
    if (error.short_of_resource()) throw;  // That says nothing of the device.
    const bool lacking = error.code == EOPNOTSUPP;
    outcome.verdict = lacking ? Verdict::kSkip : Verdict::kFail;
    outcome.reason = error.account(/*with_stage=*/!lacking);
  }
  outcome.seconds = seconds(Clock::now() - start);
  return outcome;
}

void Suite::run(const std::function<void(const ScenarioResult&)>& report) const {
  for (const Target& target : targets_) {
    for (const Scenario* scenario : choose_scenarios(plan_.filter, target.route.transport))
      report(attempt(*scenario, target));
  }
}

}  // namespace uctool::conformance
