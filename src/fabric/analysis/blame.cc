#include "fabric/analysis/blame.h"

#include <algorithm>
#include <map>

namespace uctool::fabric {
namespace {

/// One host's flows in one direction, with partners that are not yet blamed.
struct Direction {
  size_t bad = 0;
  size_t measured = 0;

  bool mostly_bad() const { return bad >= 2 && 2 * bad > measured; }
};

struct HostFlows {
  Direction sent;
  Direction received;
  std::vector<size_t> bad_cells;

  size_t bad() const { return sent.bad + received.bad; }
  size_t measured() const { return sent.measured + received.measured; }
  /// Compares the share of flows that are bad, and then their number.
  bool better_than(const HostFlows& other) const {
    return std::pair(bad() * other.measured(), bad()) < std::pair(other.bad() * measured(), other.bad());
  }
};

/// Takes the host that explains the most, sets its flows aside, and repeats: first for failures, then for
/// slowness.
class FaultLocalizer {
 public:
  explicit FaultLocalizer(const Evidence& evidence) : evidence_(evidence) {
    for (const HostState state : evidence.states) excluded_.push_back(state == HostState::kDead);
  }

  std::vector<Suspect> run() && {
    if (!blame_fabric()) {
      count(/*failures=*/true);
      for (size_t host = 0; host < records_.size(); ++host) {
        if (evidence_.states[host] == HostState::kCut) mark_suspect(static_cast<Host>(host), Extent::kHost);
      }
      blame_hosts(/*failures=*/true);
      count(/*failures=*/false);
      blame_hosts(/*failures=*/false);
      blame_pairs();
    }
    for (Suspect& suspect : suspects_) {
      std::stable_sort(suspect.cells.begin(), suspect.cells.end(),
                       [&](size_t a, size_t b) { return cell(a).figures.verdict > cell(b).figures.verdict; });
    }
    return std::move(suspects_);
  }

 private:
  const Cell& cell(size_t index) const { return evidence_.cells[index]; }
  bool open(Flow flow) const { return !excluded_[flow.source] && !excluded_[flow.target]; }

  template <class Visit>
  void for_each_open(Visit visit) const {
    for (size_t index = 0; index < evidence_.cells.size(); ++index) {
      if (cell(index).figures.verdict != Verdict::kUnmeasured && open(cell(index).flow))
        visit(index, cell(index));
    }
  }

  /// If no flow passed among three hosts or more, none is worse than another, and the suspect is the fabric.
  bool blame_fabric() {
    const auto good = [](const Cell& cell) { return cell.figures.verdict == Verdict::kPass; };
    if (std::count(excluded_.begin(), excluded_.end(), false) <= 2 ||
        std::any_of(evidence_.cells.begin(), evidence_.cells.end(), good)) {
      return false;
    }
    std::vector<size_t> cells;
    for_each_open([&](size_t index, const Cell&) { cells.push_back(index); });
    const size_t measured = cells.size();
    if (measured != 0) suspects_.push_back({Extent::kFabric, 0, 0, std::move(cells), measured});
    return true;
  }

  void count(bool failures) {
    records_.assign(excluded_.size(), {});
    for_each_open([&](size_t index, const Cell& cell) {
      HostFlows& source = records_[cell.flow.source];
      HostFlows& target = records_[cell.flow.target];
      ++source.sent.measured;
      ++target.received.measured;
      if (failures ? !cell.figures.failed() : cell.figures.verdict != Verdict::kSlow) return;
      ++source.sent.bad;
      ++target.received.bad;
      source.bad_cells.push_back(index);
      target.bad_cells.push_back(index);
    });
  }

  std::vector<size_t>& unexplained(Host host) {
    std::erase_if(records_[host].bad_cells, [&](size_t index) { return !open(cell(index).flow); });
    return records_[host].bad_cells;
  }

  std::optional<Extent> extent_of(Host host, bool failures) {
    const HostFlows& record = records_[host];
    const std::vector<size_t>& cells = unexplained(host);
    const auto another_partner = [&](size_t index) {
      return cell(index).flow.other(host) != cell(cells[0]).flow.other(host);
    };
    const bool sends = failures ? record.sent.bad != 0 : record.sent.mostly_bad();
    const bool receives = failures ? record.received.bad != 0 : record.received.mostly_bad();
    if ((!sends && !receives) || std::none_of(cells.begin(), cells.end(), another_partner))
      return std::nullopt;
    if (!receives && record.received.measured != 0) return Extent::kSend;
    if (!sends && record.sent.measured != 0) return Extent::kReceive;
    return Extent::kHost;
  }

  void blame_hosts(bool failures) {
    std::vector<Host> waiting;
    for (size_t host = 0; host < records_.size(); ++host) waiting.push_back(static_cast<Host>(host));
    while (true) {
      std::erase_if(waiting, [&](Host host) { return excluded_[host] || records_[host].bad() < 2; });
      if (waiting.empty()) return;
      const auto worst = std::max_element(waiting.begin(), waiting.end(), [&](Host a, Host b) {
        return records_[a].better_than(records_[b]);
      });
      if (const std::optional<Extent> extent = extent_of(*worst, failures)) mark_suspect(*worst, *extent);
      waiting.erase(worst);
    }
  }

  void mark_suspect(Host host, Extent extent) {
    const HostFlows& record = records_[host];
    Suspect suspect{extent, host, 0, {}, record.measured()};
    if (extent != Extent::kHost)
      suspect.out_of = (extent == Extent::kSend ? record.sent : record.received).measured;
    for (const size_t index : unexplained(host)) {
      const Flow flow = cell(index).flow;
      Direction& partner = flow.source == host ? records_[flow.target].received : records_[flow.source].sent;
      --partner.bad;
      --partner.measured;
      if (extent == Extent::kHost || (extent == Extent::kSend) == (flow.source == host))
        suspect.cells.push_back(index);
    }
    excluded_[host] = true;
    if (!suspect.cells.empty()) suspects_.push_back(std::move(suspect));
  }

  void blame_pairs() {
    std::map<Flow, size_t> places;
    for_each_open([&](size_t index, const Cell& cell) {
      if (cell.figures.verdict == Verdict::kPass) return;
      const auto [source, target] = cell.flow;
      if (const auto back = places.find({target, source}); back != places.end()) {
        Suspect& pair = suspects_[back->second];
        pair = {Extent::kPair, pair.host, pair.peer, {pair.cells[0], index}, 2};
      } else {
        places[cell.flow] = suspects_.size();
        suspects_.push_back({Extent::kFlow, source, target, {index}, 1});
      }
    });
  }

  const Evidence& evidence_;
  std::vector<bool> excluded_;  ///< Dead, or blamed already.
  std::vector<HostFlows> records_;
  std::vector<Suspect> suspects_;
};

}  // namespace

std::vector<Suspect> localize_faults(const Evidence& evidence) { return FaultLocalizer(evidence).run(); }

}  // namespace uctool::fabric
