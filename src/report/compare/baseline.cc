#include "report/compare/baseline.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "report/html/html.h"

namespace uctool::report {
namespace {

/// The median of the values that were measured.
double median(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !measured(value); });
  if (values.empty()) return kNothing;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

constexpr std::array<Figure, 5> kFigures = {{kBandwidth,
                                             {kOpsPerS, "rate", Unit::kRate},
                                             kLatency,
                                             {kRegP50, "time to register", Unit::kTime},
                                             {kDeregP50, "time to deregister", Unit::kTime}}};

/// The baseline's rows that are alike, and their medians.
struct Expected {
  std::vector<const Row*> rows;
  std::array<double, kFigures.size()> figures{};
  std::array<bool, kFigures.size()> met{};

  void settle() {
    for (size_t i = 0; i < figures.size(); ++i) {
      std::vector<double> values;
      values.reserve(rows.size());
      for (const Row* row : rows) values.push_back(row->number(kFigures[i].field));
      const double middle = median(std::move(values));
      // The rate of operations only repeats the bandwidth, unless the size is 0.
      const bool repeats = kFigures[i].field == kOpsPerS && measured(figures[0]);
      figures[i] = middle > 0 && !repeats ? middle : kNothing;
    }
  }

  void hold(const Run& run, const Row& row, Comparison& result) {
    const bool failed = row.grade() == Verdict::kFail;
    for (size_t i = 0; i < figures.size(); ++i) {
      const double after = row.number(kFigures[i].field);
      met[i] |= failed || measured(after);
      if (!failed && measured(after) && measured(figures[i]))
        result.hold(run.name, kFigures[i], figures[i], after, [&] { return describe(row); });
    }
  }
};

void compare_rows(const std::vector<Run>& runs, const Run& baseline, Comparison& result) {
  std::vector<Expected> all;
  std::map<std::string, size_t> index;
  for (const Row& row : baseline.rows) {
    if (row.grade() == Verdict::kFail) {
      ++result.unusable;
      continue;
    }
    const auto [entry, added] = index.try_emplace(row.key(traits()), all.size());
    (added ? all.emplace_back() : all[entry->second]).rows.push_back(&row);
  }
  for (Expected& expected : all) expected.settle();
  for (const Run& run : runs) {
    if (run.kind != Kind::kWorkload && run.kind != Kind::kRegistration) continue;
    for (const Row& row : run.rows) {
      const auto found = index.find(row.key(traits()));
      ++(found == index.end() ? result.unmatched : result.matched);
      if (found != index.end()) all[found->second].hold(run, row, result);
    }
  }
  for (const Expected& expected : all) {
    for (size_t i = 0; i < kFigures.size(); ++i) {
      if (measured(expected.figures[i]) && !expected.met[i])
        result.missing(kFigures[i], expected.figures[i], [&] { return describe(*expected.rows[0]); });
    }
  }
}

/// A run's own errors, suspects and failed or slow rows are regressions, whatever the baseline has.
void find_failures(const Run& run, Comparison& result) {
  const auto whole = [] { return std::string(); };
  if (!run.context.error.empty()) {
    result.failed(run.name, "the run stopped: " + run.context.error, whole);
  } else if (run.kind == Kind::kEmpty) {
    result.failed(run.name, "it has no rows", whole);
  }
  for (const Suspect& suspect : run.context.suspects)
    result.failed(run.name, suspect.reason, [&] { return suspect.host; });
  for (const Row& row : run.rows) {
    if (row.grade() == Verdict::kFail || row.text(kStatus) == "slow")
      result.failed(run.name, "its status is " + row.text(kStatus), [&] { return describe(row); });
  }
  for (const Trace& trace : run.traces) {
    if (std::ranges::any_of(trace.intervals, &Interval::slow))
      result.failed(run.name, "an interval is slow", [&] { return describe(trace.like); });
  }
}

void check_columns(const Run& run, const Run& baseline) {
  // A file of schema 1 may lack the working set and the memory types, and then had their defaults.
  const Fields telling = (traits() | fields({kInterval, kRail})) & ~fields({kWorkingSet, kMem, kPeerMem});
  for (const auto& [one, other] : {std::pair(&run, &baseline), std::pair(&baseline, &run)}) {
    if (const Fields lacking = telling & other->columns & ~one->columns;
        run.kind == baseline.kind && lacking.any()) {
      throw Error(Fault::kMisuse, fmt::format("{} lacks {}, which {} has, so like rows cannot be told",
                                              one->path, column_names(lacking), other->path));
    }
  }
}

const Row* first_row(const Run& run) {
  if (!run.rows.empty()) return run.rows.data();
  return run.fabric.rails.empty() ? nullptr : &run.fabric.rails.begin()->second.like;
}

/// Shows, by each file's first row, why nothing is alike.
std::string contrast(const Run& run, const Run& baseline) {
  const Row* ours = first_row(run);
  const Row* theirs = first_row(baseline);
  if (ours == nullptr || theirs == nullptr || run.kind != baseline.kind)
    return "they are of different subcommands";
  const Fields different = ours->differences(*theirs) & (traits() | fields({kRail}));
  if (different.none()) return run.kind == Kind::kFabric ? "their hosts or patterns differ" : "";
  return fmt::format("their first rows differ in {}: '{}' in the baseline, and '{}' in {}",
                     column_names(different), theirs->label(different), ours->label(different), run.path);
}

}  // namespace

Comparison compare(const std::vector<Run>& runs, const Run& baseline, double tolerance) {
  Comparison result{tolerance, Top<Finding>(kTableRows)};
  for (const Run& run : runs) {
    check_columns(run, baseline);
    find_failures(run, result);
  }
  if (baseline.kind == Kind::kWorkload || baseline.kind == Kind::kRegistration ||
      baseline.kind == Kind::kFabric) {
    compare_rows(runs, baseline, result);
    compare_flows(runs, baseline, result);
  }
  const size_t compared =
      result.count(Change::kSame) + result.count(Change::kBetter) + result.count(Change::kWorse);
  // A run that failed has regressed, even if it left nothing to compare.
  if (compared != 0 || (result.matched != 0 && result.regressed())) return result;
  if (result.count(Change::kMissing) == 0) {
    throw Error(Fault::kMisuse, fmt::format("{} has no figures to compare with", baseline.path),
                "a baseline is a run of a workload, of fabric or of reg that did not fail");
  }
  if (result.count(Change::kFailed) != 0) return result;
  throw Error(Fault::kMisuse, fmt::format("no row is like one of {}, so nothing was compared", baseline.path),
              contrast(runs.front(), baseline));
}

}  // namespace uctool::report
