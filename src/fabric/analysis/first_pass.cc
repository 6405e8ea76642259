#include "fabric/analysis/first_pass.h"

#include <algorithm>
#include <tuple>

namespace uctool::fabric {
namespace {

constexpr unsigned kErrorsToSetAside = 2;

struct HostRecord {
  std::array<unsigned, 2> errors_in_a_row{};  ///< As a source, and as a target.
  bool failed_as_source = false;              ///< In its latest error.
  std::optional<Host> failed_with;
  bool has_worked = false;
  bool aside = false;
  bool was_taken_back = false;  ///< Such a host is not set aside again.
};

class FirstPass {
 public:
  FirstPass(FlowRunner& runner, size_t hosts, const std::vector<Wave>& waves)
      : runner_(runner), waves_(waves), records_(hosts) {
    for (size_t host = 0; host < hosts; ++host)
      evidence_.states.push_back(runner.alive(static_cast<Host>(host)) ? HostState::kIn : HostState::kDead);
    size_t flows = 0;
    for (const Wave& wave : waves) flows += wave.flows.size();
    evidence_.cells.reserve(flows);
    for (const Wave& wave : waves) {
      for (const Flow flow : wave.flows) evidence_.cells.push_back({flow, {}});
    }
  }

  Evidence run() && {
    while (pass() && retest_hosts_set_aside()) {
    }
    return std::move(evidence_);
  }

 private:
  /// Runs the flows that are not yet measured, and returns whether any had to be put off.
  bool pass() {
    for (HostRecord& record : records_) record.failed_with.reset();
    bool put_off = false;
    size_t index = 0;
    for (const Wave& wave : waves_) {
      std::vector<size_t> due;
      for (const size_t end = index + wave.flows.size(); index < end; ++index) {
        const Cell& cell = evidence_.cells[index];
        if (cell.figures.verdict != Verdict::kUnmeasured || !evidence_.in(cell.flow)) continue;
        const HostRecord& source = records_[cell.flow.source];
        if (source.aside || records_[cell.flow.target].aside || source.failed_with == cell.flow.target) {
          put_off = true;
        } else {
          due.push_back(index);
        }
      }
      measure(due, wave.round);
    }
    return put_off;
  }

  std::vector<FlowFigures> measure(const std::vector<size_t>& cells, std::optional<uint32_t> round) {
    std::vector<FlowFigures> measured = run_cells(runner_, evidence_, cells, round, {});
    for (size_t i = 0; i < cells.size(); ++i) {
      const Flow flow = evidence_.cells[cells[i]].flow;
      if (!evidence_.in(flow)) continue;
      for (const Host host : {flow.source, flow.target})
        mark(host, flow, measured[i].verdict == Verdict::kError);
    }
    return measured;
  }

  void mark(Host host, Flow flow, bool error) {
    HostRecord& record = records_[host];
    unsigned& errors_in_a_row = record.errors_in_a_row[host == flow.source ? 0 : 1];
    errors_in_a_row = error ? errors_in_a_row + 1 : 0;
    record.has_worked |= !error;
    if (!error) return;
    record.failed_as_source = host == flow.source;
    record.failed_with = flow.other(host);
    record.aside |=
        !record.was_taken_back && record.errors_in_a_row[0] + record.errors_in_a_row[1] >= kErrorsToSetAside;
  }

  /// How well a flow would test a host that is set aside; empty if not at all. Lower is better: a flow that
  /// has worked before, then a partner that has, and last a partner that is set aside too.
  std::optional<int> reference_rank(Host host, const Cell& cell) const {
    if (!records_[host].aside || records_[host].failed_as_source != (host == cell.flow.source) ||
        cell.figures.failed() || !evidence_.in(cell.flow)) {
      return std::nullopt;
    }
    const HostRecord& partner = records_[cell.flow.other(host)];
    return (partner.aside ? 4 : 0) + (cell.figures.worked() ? 0 : partner.has_worked ? 1 : 2);
  }

  /// Disjoint flows, each with the host that it is a test of.
  std::pair<std::vector<size_t>, std::vector<Host>> choose_reference_flows() const {
    std::vector<std::tuple<int, size_t, Host>> candidates;
    for (size_t index = 0; index < evidence_.cells.size(); ++index) {
      const Cell& cell = evidence_.cells[index];
      for (const Host host : {cell.flow.source, cell.flow.target}) {
        if (const auto rank = reference_rank(host, cell)) candidates.emplace_back(*rank, index, host);
      }
    }
    std::sort(candidates.begin(), candidates.end());
    std::vector<bool> busy(records_.size());
    std::pair<std::vector<size_t>, std::vector<Host>> chosen;
    for (const auto& [rank, index, host] : candidates) {
      const auto [source, target] = evidence_.cells[index].flow;
      // A flow between two hosts that are both set aside proves little, so it is the last resort.
      if (busy[source] || busy[target] || rank / 4 > std::get<0>(candidates[0]) / 4) continue;
      busy[source] = busy[target] = true;
      chosen.first.push_back(index);
      chosen.second.push_back(host);
    }
    return chosen;
  }

  /// Returns false if it is of no use to go on, because nothing works.
  bool retest_hosts_set_aside() {
    while (std::ranges::any_of(records_, &HostRecord::aside)) {
      const auto [cells, hosts] = choose_reference_flows();
      const std::vector<FlowFigures> measured = measure(cells, std::nullopt);
      if (!std::ranges::any_of(records_, &HostRecord::has_worked)) return false;
      if (cells.empty()) break;
      for (size_t i = 0; i < cells.size(); ++i) {
        const Flow flow = evidence_.cells[cells[i]].flow;
        const HostRecord& reference_host = records_[flow.other(hosts[i])];
        if (measured[i].verdict != Verdict::kError) {
          take_back(records_[hosts[i]]);
        } else if (evidence_.in(flow) && reference_host.has_worked && !reference_host.aside) {
          evidence_.states[hosts[i]] = HostState::kCut;
          evidence_.cells[cells[i]].retested = true;
          records_[flow.other(hosts[i])].errors_in_a_row = {};
        }
      }
    }
    for (HostRecord& record : records_) {
      if (record.aside) take_back(record);
    }
    return true;
  }

  static void take_back(HostRecord& record) {
    record.aside = false;
    record.was_taken_back = true;
  }

  FlowRunner& runner_;
  const std::vector<Wave>& waves_;
  std::vector<HostRecord> records_;
  Evidence evidence_;
};

}  // namespace

Evidence first_pass(FlowRunner& runner, size_t hosts, const std::vector<Wave>& waves) {
  return FirstPass(runner, hosts, waves).run();
}

}  // namespace uctool::fabric
