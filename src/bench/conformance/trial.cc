#include "bench/conformance/trial.h"

#include <fmt/core.h>

#include <sstream>

namespace uctool::conformance {
namespace {

Settings overlay(const Target& target, std::string_view assignments) {
  Settings settings = target.settings;
  const auto obeyed = settings.in_force(target.route.transport->name);
  std::istringstream words{std::string(assignments)};
  for (std::string word; words >> word;) {
    if (obeyed.contains(word.substr(0, word.find('=')))) settings.set(word);
  }
  return settings;
}

uint64_t count_of(const Counters& counters, std::string_view name) {
  const auto found = counters.find(std::string(name));
  return found != counters.end() ? found->second : 0;
}

}  // namespace

Trial::Trial(const SuitePlan& plan, const Target& target, const Cast& cast, std::string_view settings)
    : plan_(plan), target_(target), random_(plan.seed), station_(plan.ends.timeout) {
  try {
    join(cast, overlay(target, settings));
  } catch (Error& error) {
    leave(error);
    throw;
  }
}

void Trial::join(const Cast& cast, const Settings& settings) {
  Destination destination = plan_.ends.destination;
  destination.in_process = cast.loopback || route().transport->needs == TransportInfo::Needs::kOneProcess;
  // Every child is forked before any memory is registered.
  for (uint32_t i = 0; i < cast.peers; ++i) (void)far_ends_.emplace_back(session(), destination).greet(false);

  // But for on self, an interface that is its own peer has only one type of memory.
  std::array<MemoryType, 2> memory = plan_.ends.memory;
  if (cast.loopback && route().transport->needs != TransportInfo::Needs::kOneProcess) memory[1] = memory[0];
  const auto config = [&](size_t end, uint32_t endpoints) {
    return IfaceConfig{std::string(route().transport->name),
                       route().path.ends[end],
                       settings,
                       endpoints,
                       cast.depth,
                       memory[end],
                       memory[1 - end]};
  };
  for (size_t i = 0; i < peers(); ++i) {
    (void)far_ends_[i].open(config(1, cast.links), target_.cpus[i % target_.cpus.size()], {}, [&] {
      if (i == 0) session().open(config(0, cast.peers * cast.links));
    });
    far_ends_[i].connect(cast.links);
  }
}

void Trial::run(const Scenario& scenario) {
  try {
    session().stage.clear();
    const std::array<Counters, 2> before = counters();
    scenario.body(*this);
    session().stage.clear();
    const std::array<Counters, 2> after = counters();
    for (const Evidence& evidence : scenario.evidence) weigh(evidence, before, after);
  } catch (Error& error) {
    leave(error);
    throw;
  }
}

void Trial::leave(Error& error) {
  error.stage = session().stage;
  for (const FarEnd& far_end : far_ends_) far_end.peer().leave(&error);
}

std::array<Counters, 2> Trial::counters() { return {iface().counters(), far_ends_.front().counters()}; }

void Trial::weigh(const Evidence& evidence, const std::array<Counters, 2>& before,
                  const std::array<Counters, 2>& after) const {
  if (evidence.only_on != nullptr && !evidence.only_on->includes(*route().transport)) return;
  for (size_t end = 0; end < 2; ++end) {
    if (evidence.ends == (end == 0 ? Evidence::kThere : Evidence::kHere)) continue;
    const uint64_t count = count_of(after[end], evidence.counter);
    const uint64_t floor = evidence.rule == Evidence::kRises ? count_of(before[end], evidence.counter) : 0;
    const bool zero = evidence.rule == Evidence::kZero;
    require(zero ? count == 0 : count > floor,
            fmt::format("the mechanism named was not the one used: at {} end, {} {} {}",
                        end == 0 ? "this" : "the far", evidence.counter, zero ? "is" : "stayed at", count));
  }
}

void Trial::await(const Completion& completion) {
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
