#include "report/flows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace uctool::report {
namespace {

constexpr size_t kMaxRails = 64;
constexpr size_t kMaxHosts = std::numeric_limits<fabric::Host>::max();
/// The most reasons that are kept. Flows that did not fail may use only half, to leave room for failures.
constexpr size_t kMaxReasons = UINT16_MAX;

/// Puts node9 before node10.
bool host_before(const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; }

void merge_repeats(std::vector<Flow>& flows) {
  // A retest that passes is a flow's last, wherever a spreadsheet has sorted it to.
  std::ranges::stable_sort(flows, {}, [](const Flow& flow) {
    return std::tuple(flow.source, flow.peer, flow.retest, flow.retest && flow.state == Verdict::kPass);
  });
  size_t kept = 0;
  for (Flow flow : flows) {
    if (kept != 0 && flows[kept - 1].ends() == flow.ends()) {
      const Flow& earlier = flows[--kept];
      if (earlier.state > std::max(flow.state, Verdict::kSlow)) {
        flow.state = earlier.state;
        flow.reason = earlier.reason;
      }
    }
    flows[kept++] = flow;
  }
  flows.resize(kept);
}

/// A host that was lost before the rails were known is lost to each of them.
void share_early_losses(std::map<std::string, Rail>& rails) {
  const auto nameless = rails.find("");
  if (nameless == rails.end() || rails.size() == 1 || !nameless->second.flows.empty()) return;
  const std::vector<Flow> lost = std::move(nameless->second.lost);
  rails.erase(nameless);
  for (auto& [name, rail] : rails) rail.lost.insert(rail.lost.end(), lost.begin(), lost.end());
}

}  // namespace

fabric::Evidence Rail::evidence(size_t hosts, const std::function<bool(const Flow&)>& slow) const {
  fabric::Evidence all{std::vector(hosts, fabric::HostState::kIn), {}};
  for (const Flow& flow : lost) all.states[flow.source] = fabric::HostState::kDead;
  all.cells.reserve(flows.size());
  for (const Flow& flow : flows) {
    const Verdict verdict = flow.state == Verdict::kPass && slow(flow) ? Verdict::kSlow : flow.state;
    all.cells.push_back({{static_cast<fabric::Host>(flow.source), static_cast<fabric::Host>(flow.peer)},
                         {flow.bytes_per_s, flow.latency_ns, verdict}});
  }
  return all;
}

uint32_t Fabric::find(const std::string& host) const {
  const auto found = std::ranges::lower_bound(hosts, host, host_before);
  return static_cast<uint32_t>((found != hosts.end() && *found == host ? found : hosts.end()) -
                               hosts.begin());
}

std::string Fabric::label(const Flow& flow) const { return hosts[flow.source] + " → " + hosts[flow.peer]; }

uint32_t FabricBuilder::host(const std::string& name) {
  const auto [entry, added] = hosts_.try_emplace(name, static_cast<uint32_t>(hosts_.size()));
  if (added) fabric_.hosts.push_back(name);
  if (hosts_.size() > kMaxHosts)
    throw Error(Fault::kMisuse, fmt::format("there are over {} hosts", kMaxHosts));
  return entry->second;
}

uint16_t FabricBuilder::reason(const Row& row) {
  std::vector<std::string>& reasons = fabric_.reasons;
  const std::string& text = row.text(kReason);
  const size_t room = row.grade() == Verdict::kFail ? kMaxReasons : kMaxReasons / 2;
  if (text.empty()) return 0;
  if (text != reasons.back()) {
    if (reasons.size() >= room) return 0;
    reasons.push_back(text);
  }
  return static_cast<uint16_t>(reasons.size() - 1);
}

void FabricBuilder::add(const Row& row) {
  const Verdict state = row.status() < Verdict::kSlow                                      ? Verdict::kPass
                        : row.status() == Verdict::kWarn || row.status() == Verdict::kFail ? Verdict::kError
                                                                                           : row.status();
  const bool lost = row.text(kPeer).empty();
  if (row.text(kSource).empty()) throw Error(Fault::kMisuse, "source is empty");
  if (lost && state <= Verdict::kSlow) throw Error(Fault::kMisuse, "peer is empty");
  Rail& rail = fabric_.rails[row.text(kRail)];
  if (fabric_.rails.size() > kMaxRails)
    throw Error(Fault::kMisuse, fmt::format("there are over {} rails", kMaxRails));
  if (state <= Verdict::kSlow) {
    if (rail.like.status() == Verdict::kUnmeasured) rail.like = row;
    if (std::islessgreater(row.number(kSize), rail.like.number(kSize)))
      throw Error(Fault::kMisuse, "size_bytes changes", "give each run of `uctool fabric` a file of its own");
  }
  const uint32_t source = host(row.text(kSource));
  (lost ? rail.lost : rail.flows)
      .push_back({source, lost ? source : host(row.text(kPeer)), static_cast<float>(row.number(kBytesPerS)),
                  static_cast<float>(row.number(kLatP50)), reason(row), state, row.number(kRetest) == 1});
}

Fabric FabricBuilder::finish() && {
  share_early_losses(fabric_.rails);
  std::ranges::sort(fabric_.hosts, host_before);
  std::vector<uint32_t> place(hosts_.size());
  for (uint32_t i = 0; i < place.size(); ++i) place[hosts_.at(fabric_.hosts[i])] = i;
  for (auto& [name, rail] : fabric_.rails) {
    for (std::vector<Flow>* flows : {&rail.flows, &rail.lost}) {
      for (Flow& flow : *flows) {
        flow.source = place[flow.source];
        flow.peer = place[flow.peer];
      }
      merge_repeats(*flows);
    }
    const fabric::FlowFigures median =
        fabric::median_of(rail.evidence(place.size(), [](const Flow&) { return false; }));
    if (median.bytes_per_s > 0) rail.median_bytes_per_s = median.bytes_per_s;
    if (median.latency_ns > 0) rail.median_latency_ns = median.latency_ns;
  }
  return std::move(fabric_);
}

}  // namespace uctool::report
