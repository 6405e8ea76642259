#include <fmt/core.h>

#include "report/compare/baseline.h"

namespace uctool::report {
namespace {

constexpr std::array kFlowFigures = {kBandwidth, kLatency};
/// For each of a baseline rail's flows and figures, whether some run had it.
using Met = std::vector<std::array<bool, kFlowFigures.size()>>;

bool usable(const Flow& flow) { return flow.state <= Verdict::kSlow; }

std::string label(const Run& run, const std::string& rail, const Flow& flow) {
  const std::string ends = flow.source == flow.peer ? run.fabric.hosts[flow.source] : run.fabric.label(flow);
  return rail.empty() ? ends : ends + " on " + rail;
}

void find_failures(const Run& run, const std::string& name, const Rail& rail, Comparison& result) {
  for (const Verdict state :
       {Verdict::kCorrupt, Verdict::kError, Verdict::kInterrupted, Verdict::kUnstable, Verdict::kSlow}) {
    const std::string what = fmt::format("its status is {}", uctool::name(state));
    for (const std::vector<Flow>* flows : {&rail.lost, &rail.flows}) {
      for (const Flow& flow : *flows) {
        if (flow.state == state) result.failed(run.name, what, [&] { return label(run, name, flow); });
      }
    }
  }
}

/// CSV does not name its --pattern, and so matches any.
bool same_pattern(const Run& run, const Run& baseline) {
  const std::string& ours = run.context.pattern;
  const std::string& theirs = baseline.context.pattern;
  return ours.empty() || theirs.empty() || ours == theirs;
}

/// Both rails are in the order of their hosts' names, so one pass pairs them off.
void hold_rail(const Run& run, const Run& baseline, const std::string& name, Met& met, Comparison& result) {
  const Rail& theirs = baseline.fabric.rails.at(name);
  const auto ours = run.fabric.rails.find(name);
  if (ours == run.fabric.rails.end() || !same_pattern(run, baseline)) return;
  if ((ours->second.like.differences(theirs.like) & traits()).any()) return;
  std::vector<uint32_t> there;
  there.reserve(run.fabric.hosts.size());
  for (const std::string& host : run.fabric.hosts) there.push_back(baseline.fabric.find(host));
  size_t at = 0;
  for (const Flow& flow : ours->second.flows) {
    const std::pair ends(there[flow.source], there[flow.peer]);
    if (std::max(ends.first, ends.second) == baseline.fabric.hosts.size()) continue;
    while (at < met.size() && theirs.flows[at].ends() < ends) ++at;
    if (at == met.size() || theirs.flows[at].ends() != ends || !usable(theirs.flows[at])) continue;
    ++result.matched;
    --result.unmatched;
    for (size_t i = 0; i < kFlowFigures.size(); ++i) {
      const double before = theirs.flows[at].figure(kFlowFigures[i].field);
      const double after = flow.figure(kFlowFigures[i].field);
      met[at][i] |= !usable(flow) || measured(after);
      if (usable(flow) && measured(after) && before > 0)
        result.hold(run.name, kFlowFigures[i], before, after, [&] { return label(run, name, flow); });
    }
  }
}

void find_missing(const Run& baseline, const std::string& name, const Met& met, Comparison& result) {
  const std::vector<Flow>& flows = baseline.fabric.rails.at(name).flows;
  for (size_t at = 0; at < flows.size(); ++at) {
    if (!usable(flows[at])) ++result.unusable;
    for (size_t i = 0; i < kFlowFigures.size(); ++i) {
      const double before = flows[at].figure(kFlowFigures[i].field);
      if (usable(flows[at]) && before > 0 && !met[at][i])
        result.missing(kFlowFigures[i], before, [&] { return label(baseline, name, flows[at]); });
    }
  }
}

}  // namespace

void compare_flows(const std::vector<Run>& runs, const Run& baseline, Comparison& result) {
  for (const Run& run : runs) {
    for (const auto& [name, rail] : run.fabric.rails) {
      find_failures(run, name, rail, result);
      result.unmatched += rail.flows.size();
    }
  }
  for (const auto& [name, rail] : baseline.fabric.rails) {
    Met met(rail.flows.size());
    for (const Run& run : runs) hold_rail(run, baseline, name, met, result);
    find_missing(baseline, name, met, result);
  }
}

}  // namespace uctool::report
