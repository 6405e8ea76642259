#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <set>

#include "base/random.h"
#include "cli/commands/fabric/heat_map.h"
#include "fabric/analysis/rails.h"
#include "fabric/analysis/retester.h"

namespace uctool::fabric {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr FlowFigures kHealthy{50e9F, 1500, Verdict::kPass};
constexpr FlowFigures kHalved{25e9F, 1500, Verdict::kPass};
constexpr FlowFigures kLate{50e9F, 9000, Verdict::kPass};
constexpr FlowFigures kBroken{0, 0, Verdict::kError};
constexpr FlowFigures kWrong{0, 0, Verdict::kCorrupt};
constexpr Method kAllPairs{Pattern::kAll, 0, {0.25, 1}};

bool touches(Flow flow, size_t host) { return flow.source == host || flow.target == host; }

/// A fabric that is a function of the flow, and of how many flows run at once.
struct Simulated final : FlowRunner {
  explicit Simulated(std::function<FlowFigures(Flow, size_t)> model) : model(std::move(model)) {}

  std::vector<FlowFigures> run(const FlowBatch& batch) override {
    ++trials;
    std::vector<FlowFigures> measured;
    bool timed_out = false;
    for (const Flow flow : batch.flows) {
      const bool up = alive(flow.source) && alive(flow.target);
      measured.push_back(up ? batch.limits.judge(model(flow, batch.flows.size())) : kBroken);
      timed_out |= measured.back().verdict == Verdict::kError;
    }
    time_outs += timed_out ? 1 : 0;
    return measured;
  }
  bool alive(Host host) const override { return host != dying || trials < dies_at; }

  std::function<FlowFigures(Flow, size_t)> model;
  size_t trials = 0;
  size_t time_outs = 0;
  size_t dying = kMaxHosts;
  size_t dies_at = 0;
};

std::string label(const char* extent, size_t host) { return extent + (" " + std::to_string(host)); }

/// Such as "send 3" and "pair 1 2".
std::vector<std::string> blamed(const RailAnalysis& analysis) {
  std::vector<std::string> labels;
  for (const Suspect& suspect : analysis.suspects) {
    const bool swap = suspect.extent == Extent::kPair && suspect.peer < suspect.host;
    labels.push_back(label(kExtentNames.at(static_cast<size_t>(suspect.extent)).data(),
                           swap ? suspect.peer : suspect.host));
    if (suspect.names_peer()) labels.back() += label("", swap ? suspect.host : suspect.peer);
  }
  return labels;
}

size_t unmeasured(const RailAnalysis& analysis) {
  return static_cast<size_t>(std::ranges::count_if(analysis.evidence.cells, [&](const Cell& cell) {
    return cell.figures.verdict == Verdict::kUnmeasured && analysis.evidence.in(cell.flow);
  }));
}

TEST(FabricSchedule, HasDisjointWavesAndNoFlowTwice) {
  for (size_t hosts = 2; hosts < 40; ++hosts) {
    for (const Pattern pattern : {Pattern::kAll, Pattern::kQuick, Pattern::kIncast, Pattern::kBisection}) {
      const std::vector<Wave> waves = schedule(pattern, hosts, 4);
      std::set<Flow> flows;
      std::set<Host> sources;
      std::set<Host> targets;
      for (const Wave& wave : waves) {
        std::set<Host> busy;
        for (const Flow flow : wave.flows) {
          ASSERT_TRUE(flows.insert(flow).second && flow.source != flow.target &&
                      busy.insert(flow.source).second);
          ASSERT_TRUE(pattern == Pattern::kIncast ? flow.target == wave.flows[0].target
                                                  : busy.insert(flow.target).second);
          ASSERT_TRUE(pattern != Pattern::kBisection ||
                      (flow.source < hosts / 2) != (flow.target < hosts / 2));
          sources.insert(flow.source);
          targets.insert(flow.target);
        }
      }
      EXPECT_EQ(waves.back().round, count_rounds(pattern, hosts, 4));
      EXPECT_LE(waves.back().round, hosts);
      EXPECT_TRUE(sources.size() == hosts && targets.size() == hosts && *targets.rbegin() == hosts - 1);
      EXPECT_TRUE(pattern == Pattern::kAll ? flows.size() == hosts * (hosts - 1) : flows.size() <= 4 * hosts);
    }
  }
}

/// Any one fault, in a fabric where a fifth of the flows are slowed by others, is blamed alone.
TEST(FabricBlame, FindsOneFaultAmidNoise) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    const size_t hosts = 4 + random.below(20);
    const size_t a = random.below(hosts - 1);
    const size_t b = a + 1 + random.below(hosts - 1 - a);
    const FlowFigures fault = std::array{kHalved, kLate, kBroken, kWrong}[random.below(4)];
    const std::vector<std::pair<std::string, std::function<bool(Flow)>>> kinds = {
        {"", [](Flow) { return false; }},
        {label("host", a), [&](Flow flow) { return touches(flow, a); }},
        {label("send", a), [&](Flow flow) { return flow.source == a; }},
        {label("receive", a), [&](Flow flow) { return flow.target == a; }},
        {label("pair", a) + label("", b), [&](Flow flow) { return touches(flow, a) && touches(flow, b); }},
        {label("flow", b) + label("", a), [&](Flow flow) { return flow.source == b && flow.target == a; }}};
    const auto& kind = kinds[seed % kinds.size()];
    const double noise = hosts < 10 ? 0 : 0.2;
    Simulated fabric([&](Flow flow, size_t company) {
      if (kind.second(flow)) return fault;
      return company > 1 && static_cast<double>(random.below(100)) < noise * 100 ? kHalved : kHealthy;
    });
    const RailAnalysis analysis = analyse_rail(fabric, hosts, kAllPairs);
    std::vector<std::string> wanted(kind.first.empty() ? 0 : 1, kind.first);
    // A host that keeps failing is left out, so nothing is learned of its other direction.
    if (analysis.evidence.states[a] == HostState::kCut && seed % kinds.size() <= 3)
      wanted = {label("host", a)};
    ASSERT_EQ(blamed(analysis), wanted) << "seed " << seed;
    ASSERT_EQ(unmeasured(analysis), 0) << "seed " << seed;
  }
}

TEST(FabricBlame, FindsASlowHostInEveryPatternAndAmongThree) {
  for (const Pattern pattern : {Pattern::kAll, Pattern::kQuick, Pattern::kIncast, Pattern::kBisection}) {
    for (const size_t hosts : {3U, 8U, 33U}) {
      if (hosts == 3 && pattern == Pattern::kBisection) continue;  // One half is a single host.
      Simulated fabric([&](Flow flow, size_t company) {
        FlowFigures figures = touches(flow, 1) ? kHalved : kHealthy;
        if (pattern == Pattern::kIncast) figures.bytes_per_s /= static_cast<float>(company);
        return figures;
      });
      EXPECT_THAT(blamed(analyse_rail(fabric, hosts, {pattern, 4, {0.25, 1}})), ElementsAre("host 1"));
    }
  }
}

TEST(FabricBlame, AFailureStaysThoughItsRetestPasses) {
  bool failed = false;
  Simulated fabric([&](Flow flow, size_t) {
    return flow == Flow{2, 5} && !std::exchange(failed, true) ? kWrong : kHealthy;
  });
  EXPECT_THAT(blamed(analyse_rail(fabric, 8, kAllPairs)), ElementsAre("flow 2 5"));
}

TEST(FabricBlame, WhereNothingPassesNoHostIsSingledOut) {
  for (const FlowFigures& figures : {kBroken, FlowFigures{1, 1, Verdict::kSlow}}) {
    Simulated fabric([&](Flow, size_t) { return figures; });
    EXPECT_THAT(blamed(analyse_rail(fabric, 50, kAllPairs)), ElementsAre("fabric 0"));
    EXPECT_LE(fabric.time_outs, 6);
  }
}

TEST(FabricSweep, AHostThatDiesCostsOneTimeOut) {
  Simulated fabric([](Flow, size_t) { return kHealthy; });
  fabric.dying = 7;
  fabric.dies_at = 9;
  const RailAnalysis analysis = analyse_rail(fabric, 30, kAllPairs);
  EXPECT_EQ(analysis.evidence.states[7], HostState::kDead);
  EXPECT_THAT(blamed(analysis), IsEmpty());
  EXPECT_EQ(fabric.time_outs, 1);
  EXPECT_EQ(unmeasured(analysis), 0);
}

TEST(FabricSweep, ARackThatIsCutOffCostsAFewAndBlamesNoNeighbour) {
  const auto cut = [](Host host) { return host >= 16 && host < 32; };
  Simulated fabric(
      [&](Flow flow, size_t) { return cut(flow.source) || cut(flow.target) ? kBroken : kHealthy; });
  const RailAnalysis analysis = analyse_rail(fabric, 128, kAllPairs);
  EXPECT_EQ(analysis.suspects.size(), 16);
  for (const Suspect& suspect : analysis.suspects)
    EXPECT_TRUE(suspect.extent <= Extent::kReceive && cut(suspect.host));
  EXPECT_LE(fabric.time_outs, 4);
  EXPECT_EQ(unmeasured(analysis), 0);
}

TEST(FabricScale, TwoThousandHostsWithSharedLinks) {
  constexpr size_t kHosts = 2048;
  Random random(1);
  Simulated fabric([&](Flow flow, size_t company) {
    if (touches(flow, 100)) return kBroken;
    if (flow.source == 1500) return kWrong;
    if (flow.target == 700 || (touches(flow, 3) && touches(flow, 2047))) return kHalved;
    return random.below(10 * kHosts) < 2 * (company - 1) ? kHalved
                                                         : kHealthy;  // A tenth collide, at full load.
  });
  const RailAnalysis analysis = analyse_rail(fabric, kHosts, kAllPairs);
  EXPECT_THAT(blamed(analysis), UnorderedElementsAre("host 100", "send 1500", "receive 700", "pair 3 2047"));
  EXPECT_EQ(unmeasured(analysis), 0);
  EXPECT_LT(fabric.trials, 10 * kHosts);
  const std::string map = draw_heat_map(analysis, std::vector<std::string>(kHosts, "node"), /*colour=*/false);
  EXPECT_LT(map.size(), 40 * 80);
  EXPECT_THAT(map, testing::ContainsRegex("\n24( X){32}  node\n"));
}

TEST(FabricRails, AreThePortsOfAtLeastHalfOfTheHosts) {
  const Rails rails = find_rails({{"m10", "m9", "s"}, {"m10", "m9"}, {"m9"}, {}});
  EXPECT_THAT(rails.common, ElementsAre("m9", "m10"));
  EXPECT_THAT(rails.rare, ElementsAre("s"));
}

}  // namespace
}  // namespace uctool::fabric
