#include "conformance/fixture.h"

#include <fmt/core.h>

#include <sstream>

namespace uctool::conformance {
namespace {

Settings overlay(const Target& target, std::string_view assignments) {
  Settings settings = target.settings;
  const auto obeyed = target.route.transport->settings_in_force(settings);
  std::istringstream words{std::string(assignments)};
  for (std::string word; words >> word;) {
    if (obeyed.contains(word.substr(0, word.find('=')))) assign(settings, word);
  }
  return settings;
}

uint64_t count_of(const Counters& counters, std::string_view name) {
  const auto found = counters.find(std::string(name));
  return found != counters.end() ? found->second : 0;
}

}  // namespace

Fixture::Fixture(const SuitePlan& plan, const Target& target, const PeerSetup& setup,
                 std::string_view settings)
    : plan_(plan), target_(target), random_(plan.seed), node_(plan.ends.timeout) {
  try {
    join(setup, overlay(target, settings));
  } catch (Error& error) {
    leave(error);
    throw;
  }
}

void Fixture::join(const PeerSetup& setup, const Settings& settings) {
  Destination destination = plan_.ends.destination;
  destination.in_process = setup.loopback || route().transport->needs == TransportInfo::Needs::kOneProcess;
  // Every child is forked before any memory is registered.
  for (uint32_t i = 0; i < setup.peers; ++i)
    (void)far_ends_.emplace_back(session(), destination).greet(false);

  // A loopback interface has one type of memory at both ends. Only `self` can have two.
  std::array<MemoryType, 2> memory = plan_.ends.memory;
  if (setup.loopback && route().transport->needs != TransportInfo::Needs::kOneProcess) memory[1] = memory[0];
  const auto& [here, there] = route().path.ends;
  const std::string transport(route().transport->name);
  const uint32_t endpoints = setup.peers * setup.connections;
  const IfaceConfig own{transport, here, settings, endpoints, setup.depth, memory[0], memory[1]};
  for (size_t i = 0; i < peers(); ++i)
    far_ends_[i].join(own, there, setup.connections, target_.cpus[i % target_.cpus.size()]);
}

void Fixture::run(const Scenario& scenario) {
  try {
    session().stage.clear();
    const std::array<Counters, 2> before = counters();
    scenario.body(*this);
    session().stage.clear();
    const std::array<Counters, 2> after = counters();
    for (const CounterRule& evidence : scenario.evidence) check_counter(evidence, before, after);
  } catch (Error& error) {
    leave(error);
    throw;
  }
}

void Fixture::leave(Error& error) {
  error.stage = session().stage;
  for (const FarEnd& far_end : far_ends_) far_end.peer().leave(&error);
}

std::array<Counters, 2> Fixture::counters() { return {iface().counters(), far_ends_.front().counters()}; }

void Fixture::check_counter(const CounterRule& evidence, const std::array<Counters, 2>& before,
                            const std::array<Counters, 2>& after) const {
  if (evidence.only_on != nullptr && !evidence.only_on->includes(*route().transport)) return;
  for (size_t end = 0; end < 2; ++end) {
    if (evidence.ends == (end == 0 ? CounterRule::kThere : CounterRule::kHere)) continue;
    const uint64_t count = count_of(after[end], evidence.counter);
    const uint64_t floor = evidence.rule == CounterRule::kRises ? count_of(before[end], evidence.counter) : 0;
    const bool zero = evidence.rule == CounterRule::kZero;
    require(zero ? count == 0 : count > floor,
            fmt::format("the mechanism named was not the one used: at {} end, {} {} {}",
                        end == 0 ? "this" : "the far", evidence.counter, zero ? "is" : "stayed at", count));
  }
}

void Fixture::await(const Completion& completion) {
  session().wait([&] { return static_cast<int32_t>(completion.count) <= 0; });
  require(completion.count == 0, "a completion was released more often than it was held");
  (void)session().checked(completion.status);
}

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw Error(Fault::kCorrupt, std::string(otherwise));
}

void require_status(Status found, Status wanted, std::string_view what) {
  if (found == wanted) return;
  require(false, fmt::format("{} gave '{}', and not '{}'", what, describe(found), describe(wanted)));
}

void require_word(uint64_t found, uint64_t expected, std::string_view what) {
  if (found != expected) require(false, fmt::format("{} is {:#x}, and not {:#x}", what, found, expected));
}

}  // namespace uctool::conformance
