#include "report/compare/comparison.h"

#include <fmt/format.h>

#include "report/html/html.h"

namespace uctool::report {

std::string_view name(Change outcome) {
  constexpr std::array<std::string_view, 5> kNames = {"same", "better", "worse", "missing", "failed"};
  return kNames[static_cast<size_t>(outcome)];
}

std::string Finding::change() const {
  return measured(before) && measured(after) ? fmt::format("{:+.1f}%", (after / before - 1) * 100) : "";
}

std::string Finding::sentence() const {
  std::string start = fmt::format("{}: {}{}{}{}{}", name(outcome), file, file.empty() ? "" : ": ", row,
                                  row.empty() ? "" : ": ", what);
  if (change().empty()) return start;
  return fmt::format("{} went from {} to {} ({})", start, show(unit, before), show(unit, after), change());
}

std::string Comparison::summary() const {
  const size_t worse = count(Change::kWorse);
  const size_t better = count(Change::kBetter);
  std::string text = fmt::format("{} compared: {} worse and {} better by more than {:g}%",
                                 counted(count(Change::kSame) + worse + better, "figure"), with_commas(worse),
                                 with_commas(better), tolerance * 100);
  for (const Change outcome : {Change::kMissing, Change::kFailed}) {
    if (count(outcome) != 0) text += fmt::format("; {} {}", with_commas(count(outcome)), name(outcome));
  }
  if (unmatched != 0) text += fmt::format("; nothing in the baseline is like {}", counted(unmatched, "row"));
  if (unusable != 0)
    text += fmt::format("; left out {} that failed in the baseline", counted(unusable, "row"));
  return text;
}

}  // namespace uctool::report
