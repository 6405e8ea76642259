#include "fabric/analysis/retester.h"

#include <algorithm>

#include "fabric/analysis/first_pass.h"

namespace uctool::fabric {
namespace {

/// Noise only ever makes a flow look worse, so one good try clears it.
constexpr int kTries = 3;
/// Once this many of a suspect's flows in one direction have stayed slow, the rest need no retest.
constexpr size_t kSlowRetestsNeeded = 2;
/// Few failed flows are retested, since each may take a whole time-out.
constexpr size_t kMostFailuresRetested = 8;
constexpr size_t kReferenceFlows = 3;

class Retester {
 public:
  Retester(FlowRunner& runner, size_t hosts, const Method& method)
      : runner_(runner), method_(method), hosts_(hosts) {}

  RailAnalysis run() && {
    evidence_ = first_pass(runner_, hosts_, schedule(method_.pattern, hosts_, method_.partners));
    const std::vector<size_t> under_threshold = graded(Verdict::kSlow);
    result_.median = median_of(evidence_);
    limits_ = result_.limits = Limits::around(result_.median, method_.tolerance);
    for (Cell& cell : evidence_.cells) cell.figures = limits_.judge(cell.figures);
    const std::vector<size_t> flagged = graded(Verdict::kSlow);
    if (!flagged.empty()) loads(method_.pattern) ? measure_reference_flows() : thin_out();
    do {
      result_.suspects = localize_faults(evidence_);
    } while (retest_suspects());
    result_.cleared = good_among(flagged);
    if (loads(method_.pattern)) result_.short_under_load = good_among(under_threshold);
    return std::move(result_);
  }

 private:
  Cell& cell(size_t index) { return evidence_.cells[index]; }

  std::vector<size_t> graded(Verdict verdict) {
    std::vector<size_t> cells;
    for (size_t index = 0; index < evidence_.cells.size(); ++index) {
      if (cell(index).figures.verdict == verdict && evidence_.in(cell(index).flow)) cells.push_back(index);
    }
    return cells;
  }

  size_t good_among(const std::vector<size_t>& cells) {
    return static_cast<size_t>(std::count_if(cells.begin(), cells.end(), [&](size_t index) {
      return cell(index).figures.verdict == Verdict::kPass;
    }));
  }

  /// Any flow that runs by itself would beat the median of flows that compete. So the limits for retests come
  /// from a few good flows, each run by itself.
  void measure_reference_flows() {
    const std::vector<size_t> good = graded(Verdict::kPass);
    const size_t count = std::min(kReferenceFlows, good.size());
    Evidence alone{evidence_.states, {}};
    for (size_t i = 0; i < count; ++i) {
      const size_t index = good[i * good.size() / count];
      run_cells(runner_, evidence_, {&index, 1}, std::nullopt, {});
      alone.cells.push_back(cell(index));
    }
    if (count != 0) limits_ = Limits::around(median_of(alone), method_.tolerance);
  }

  /// Where flows share links, too many are slow to retest one by one. They run again in ever smaller waves,
  /// for as long as each pass clears a quarter of them.
  void thin_out() {
    for (size_t before = SIZE_MAX;;) {
      std::vector<size_t> doubted;
      for (const Suspect& suspect : localize_faults(evidence_)) {
        for (const size_t index : suspect.cells) {
          if (suspect.names_peer() && cell(index).figures.verdict == Verdict::kSlow) doubted.push_back(index);
        }
      }
      const size_t width = doubted.size() / (2 * hosts_) + 1;
      if (width == 1 || doubted.size() > before / 4 * 3) return;
      before = doubted.size();
      run_in_waves(std::move(doubted), width);
    }
  }

  void run_in_waves(std::vector<size_t> cells, size_t width) {
    // A long stride through the schedule puts each flow beside others than before.
    std::sort(cells.begin(), cells.end());
    const size_t stride = cells.size() / width + 1;
    for (size_t first = 0; first < stride; ++first) {
      std::vector<size_t> waiting;
      for (size_t i = first; i < cells.size(); i += stride) waiting.push_back(cells[i]);
      while (!waiting.empty()) run_cells(runner_, evidence_, take_disjoint(waiting), std::nullopt, limits_);
    }
  }

  std::vector<size_t> take_disjoint(std::vector<size_t>& cells) {
    std::vector<bool> busy(hosts_);
    std::vector<size_t> taken;
    std::erase_if(cells, [&](size_t index) {
      const auto [source, target] = cell(index).flow;
      if (!evidence_.in({source, target})) return true;
      if (busy[source] || busy[target]) return false;
      busy[source] = busy[target] = true;
      taken.push_back(index);
      return true;
    });
    return taken;
  }

  /// Returns whether anything was retested, which may change the blame.
  bool retest_suspects() {
    const size_t before = retests_;
    for (const Suspect& suspect : result_.suspects) {
      if (cell(suspect.cells[0]).figures.failed()) {
        const auto retested = [&](size_t index) { return cell(index).retested; };
        if (std::none_of(suspect.cells.begin(), suspect.cells.end(), retested) &&
            failures_retested_++ < kMostFailuresRetested) {
          retest(suspect.cells[0]);
        }
      }
      for (const bool sent : {true, false}) confirm(suspect, sent);
    }
    return retests_ != before;
  }

  /// Retests the slow flows that a suspect sent, or received, until enough have stayed slow and they
  /// outnumber those that were cleared.
  void confirm(const Suspect& suspect, bool sent) {
    size_t still_slow = 0;
    size_t now_good = 0;
    for (const size_t index : suspect.cells) {
      // Once four flows a host have stayed slow, the fabric's trouble is plain, and retests only take time.
      if ((still_slow >= kSlowRetestsNeeded && still_slow > now_good) || stayed_slow_ >= 4 * hosts_) return;
      if ((cell(index).flow.source == suspect.host) != sent || cell(index).figures.failed()) continue;
      if (!cell(index).retested) retest(index);
      ++(cell(index).figures.verdict == Verdict::kPass ? now_good : still_slow);
    }
  }

  void retest(size_t index) {
    cell(index).retested = true;
    ++retests_;
    for (int tried = 0; tried < kTries && evidence_.in(cell(index).flow); ++tried) {
      run_cells(runner_, evidence_, {&index, 1}, std::nullopt, limits_);
      if (cell(index).figures.verdict != Verdict::kSlow) return;
    }
    ++stayed_slow_;
  }

  FlowRunner& runner_;
  const Method& method_;
  size_t hosts_;
  RailAnalysis result_;
  Evidence& evidence_ = result_.evidence;
  Limits limits_;  ///< For retests.
  size_t retests_ = 0;
  size_t failures_retested_ = 0;
  size_t stayed_slow_ = 0;
};

}  // namespace

RailAnalysis analyse_rail(FlowRunner& runner, size_t hosts, const Method& method) {
  return Retester(runner, hosts, method).run();
}

}  // namespace uctool::fabric
