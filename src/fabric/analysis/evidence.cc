#include "fabric/analysis/evidence.h"

#include <algorithm>
#include <functional>

namespace uctool::fabric {
namespace {

/// The median, or 0 of no values. Of an even number, it is the better of the two in the middle.
template <class Better>
float middle(std::vector<float>& values, Better better) {
  if (values.empty()) return 0;
  const auto place = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), place, values.end(), better);
  return *place;
}

template <class Better>
float median_of_hosts(const Evidence& evidence, float FlowFigures::*figure, Better better) {
  std::vector<std::vector<float>> by_host(evidence.states.size());
  for (const Cell& cell : evidence.cells) {
    if (!cell.figures.worked() || !(cell.figures.*figure > 0)) continue;
    by_host[cell.flow.source].push_back(cell.figures.*figure);
    by_host[cell.flow.target].push_back(cell.figures.*figure);
  }
  std::vector<float> medians;
  for (std::vector<float>& values : by_host) {
    if (!values.empty()) medians.push_back(middle(values, better));
  }
  return middle(medians, better);
}

}  // namespace

FlowFigures median_of(const Evidence& evidence) {
  return {median_of_hosts(evidence, &FlowFigures::bytes_per_s, std::greater()),
          median_of_hosts(evidence, &FlowFigures::latency_ns, std::less())};
}

Limits Limits::around(const FlowFigures& median, const Tolerance& tolerance) {
  return {tolerance.bandwidth ? median.bytes_per_s * (1 - *tolerance.bandwidth) : 0,
          tolerance.latency ? median.latency_ns * (1 + *tolerance.latency) : 0};
}

FlowFigures Limits::judge(FlowFigures figures) const {
  if (figures.verdict == Verdict::kPass && (short_of_bandwidth(figures) || late(figures)))
    figures.verdict = Verdict::kSlow;
  return figures;
}

}  // namespace uctool::fabric
