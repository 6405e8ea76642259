#include "report/flows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace uctool::report {
namespace {

constexpr size_t kMaxRails = 64;
/// Flows that are only slow may use up half of these.
constexpr size_t kMaxReasons = UINT16_MAX;
constexpr std::array<std::string_view, 5> kStateNames = {"pass", "slow", "interrupted", "error", "corrupt"};

FlowState state_of(const Row& row) {
  if (row.grade() < Grade::kWarning) return FlowState::kPassed;
  const auto* found = std::ranges::find(kStateNames, row.text(kStatus));
  return found == kStateNames.end() ? FlowState::kError : static_cast<FlowState>(found - kStateNames.begin());
}

void merge_repeats(std::vector<Flow>& flows) {
  // A retest that passes is a flow's last, wherever a spreadsheet has sorted it to.
  std::ranges::stable_sort(flows, {}, [](const Flow& flow) {
    return std::tuple(flow.source, flow.peer, flow.retest, flow.retest && flow.state == FlowState::kPassed);
  });
  size_t kept = 0;
  for (Flow flow : flows) {
    if (kept != 0 && flows[kept - 1].ends() == flow.ends()) {
      const Flow& earlier = flows[--kept];
      if (earlier.state > std::max(flow.state, FlowState::kSlow)) {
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

double median_of(const std::vector<Flow>& flows, Field field) {
  std::vector<double> values;
  values.reserve(flows.size());
  for (const Flow& flow : flows) {
    if (flow.state <= FlowState::kSlow) values.push_back(flow.figure(field));
  }
  return median(std::move(values));
}

}  // namespace

std::string_view name(FlowState state) { return kStateNames[static_cast<size_t>(state)]; }

bool host_before(const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; }

double median(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !measured(value); });
  if (values.empty()) return kNothing;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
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
  return entry->second;
}

uint16_t FabricBuilder::reason(const Row& row) {
  std::vector<std::string>& reasons = fabric_.reasons;
  const std::string& text = row.text(kReason);
  const size_t room = row.grade() == Grade::kFailed ? kMaxReasons : kMaxReasons / 2;
  if (text.empty()) return 0;
  if (text != reasons.back()) {
    if (reasons.size() >= room) return 0;
    reasons.push_back(text);
  }
  return static_cast<uint16_t>(reasons.size() - 1);
}

void FabricBuilder::add(const Row& row) {
  const FlowState state = state_of(row);
  const bool lost = row.text(kPeer).empty();
  if (row.text(kSource).empty()) throw Error(Fault::kMisuse, "source is empty");
  if (lost && state <= FlowState::kSlow) throw Error(Fault::kMisuse, "peer is empty");
  Rail& rail = fabric_.rails[row.text(kRail)];
  if (fabric_.rails.size() > kMaxRails)
    throw Error(Fault::kMisuse, fmt::format("there are over {} rails", kMaxRails));
  if (state <= FlowState::kSlow) {
    if (rail.like.status() == nullptr) rail.like = row;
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
    rail.median_bytes_per_s = median_of(rail.flows, kBytesPerS);
    rail.median_latency_ns = median_of(rail.flows, kLatP50);
  }
  return std::move(fabric_);
}

}  // namespace uctool::report
