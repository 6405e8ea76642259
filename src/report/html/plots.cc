#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "report/html/chart.h"
#include "report/html/sections.h"

namespace uctool::report {
namespace {

/// A longer trace keeps the lowest and the highest interval of each of this many stretches.
constexpr size_t kStretches = 400;
constexpr size_t kMaxMarks = 100;
constexpr double kWide = 1110;
constexpr double kNarrow = 354;

/// What becomes one line: rows of rising size, or the one row of a trace.
struct Series {
  const Run* run = nullptr;
  bool baseline = false;
  std::vector<const Row*> rows;
  const Trace* trace = nullptr;
  std::string label;
};

std::vector<const Run*> runs_of(const Report& report, Kind kind) {
  std::vector<const Run*> runs;
  for (const Run& run : report.runs) {
    if (run.kind == kind) runs.push_back(&run);
  }
  if (report.baseline && report.baseline->kind == kind) runs.push_back(&*report.baseline);
  return runs;
}

bool is_baseline(const Report& report, const Run* run) { return report.baseline && run == &*report.baseline; }

/// Names each series by what it measured, and by whatever else sets it apart.
void label(std::vector<Series>& all, const Fields& always) {
  Fields different;
  bool files = false;
  for (const Series& series : all) {
    different |= series.rows[0]->differences(*all[0].rows[0]);
    files |= series.run != all[0].run;
  }
  different &= traits() | fields({kDevice, kPeer});
  std::map<std::string, size_t> uses;
  for (Series& series : all) {
    Fields shown = different | always;
    // The layout and the depth may follow the size.
    for (const Row* row : series.rows) shown &= ~row->differences(*series.rows[0]);
    const std::string file = series.baseline ? "baseline: " : files ? series.run->name + ": " : "";
    series.label = file + series.rows[0]->label(shown);
    if (const size_t use = ++uses[series.label]; use > 1) series.label += fmt::format(" ({})", use);
  }
}

/// Only the atomics of a mix have a size, and they belong with its other rows.
bool has_size(const Row& row) { return measured(row.number(kSize)) && row.text(kTest) != "mix"; }

/// Splits the rows into those of tests that ran at several sizes, and the rest, each as a series of its own.
std::array<std::vector<Series>, 2> gather(const Report& report, Kind kind) {
  const std::vector<const Run*> runs = runs_of(report, kind);
  std::map<std::string, std::set<double>> sizes;
  for (const Run* run : runs) {
    for (const Row& row : run->rows) {
      if (has_size(row)) sizes[row.text(kTest)].insert(row.number(kSize));
    }
  }
  const Fields steady = (traits() | fields({kDevice, kPeer})) & ~fields({kSize, kLayout, kDepth});
  std::array<std::vector<Series>, 2> both;
  for (const Run* run : runs) {
    std::map<std::pair<std::string, double>, size_t> repeats;  // A size that comes again starts another line.
    std::map<std::pair<std::string, size_t>, size_t> places;
    for (const Row& row : run->rows) {
      const Series fresh{run, is_baseline(report, run), {&row}, nullptr, ""};
      if (!has_size(row) || (kind == Kind::kWorkload && sizes[row.text(kTest)].size() < 2)) {
        both[1].push_back(fresh);
        continue;
      }
      const std::string key = row.key(steady);
      const auto [place, added] =
          places.try_emplace({key, repeats[{key, row.number(kSize)}]++}, both[0].size());
      added ? both[0].push_back(fresh) : both[0][place->second].rows.push_back(&row);
    }
  }
  for (Series& series : both[0])
    std::ranges::sort(series.rows, {}, [](const Row* row) { return row->number(kSize); });
  return both;
}

std::vector<Line> size_lines(std::span<const Series> group, Field field) {
  std::vector<Line> lines;
  for (const Series& series : group) {
    Line line{series.label, lines.size(), series.baseline, {}, {}};
    for (const Row* row : series.rows) {
      const bool failed = row->grade() == Verdict::kFail;
      line.points.push_back({row->number(kSize), failed ? kNothing : row->number(field)});
      if (row->grade() >= Verdict::kWarn && !series.baseline)
        line.marks.push_back({row->number(kSize), row->text(kStatus), failed});
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

Html latency_plots(std::span<const Series> group) {
  std::vector<double> values;
  std::map<std::string, std::set<std::string>> kinds;
  for (const Series& series : group) {
    for (const Row* row : series.rows) {
      if (row->grade() == Verdict::kFail) continue;
      values.insert(values.end(), {row->number(kLatP50), row->number(kLatP99), row->number(kLatP999)});
      if (!row->text(kLatKind).empty()) kinds[row->text(kLatKind)].insert(row->text(kOp));
    }
  }
  Html plots;
  for (const auto& [field, title] :
       {std::pair(kLatP50, "Median latency"), std::pair(kLatP99, "99th percentile"),
        std::pair(kLatP999, "99.9th percentile")}) {
    plots.add("{}", draw({title, Unit::kTime, true, kNarrow, size_lines(group, field), values}));
  }
  if (plots.empty()) return plots;
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [kind, ops] : kinds)
    parts.push_back(
        fmt::format("{} round trip for {}", kind == "rtt" ? "a whole" : "half a", fmt::join(ops, ", ")));
  Html html;
  html.add("<div class=\"plots three\">{}</div>\n", plots);
  if (!parts.empty())
    html.add("<p class=aside>Latency is {}.</p>\n", fmt::format("{}", fmt::join(parts, ", and ")));
  return html;
}

Html size_group(std::span<const Series> group, Kind kind) {
  const auto plot = [&](const char* title, Unit unit, Field field) {
    return draw({title, unit, true, Chart().width, size_lines(group, field), {}});
  };
  const bool reg = kind == Kind::kRegistration;
  const Html first = reg ? plot("Median time to register", Unit::kTime, kRegP50)
                         : plot("Bandwidth", Unit::kBandwidth, kBytesPerS);
  const Html second = reg ? plot("Median time to deregister", Unit::kTime, kDeregP50)
                          : plot("Operations a second", Unit::kRate, kOpsPerS);
  const Html latency = latency_plots(group);
  if (first.empty() && second.empty() && latency.empty()) return {};
  return Html().add("{}<div class=\"plots two\">{}{}</div>\n{}", legend(size_lines(group, kSize)), first,
                    second, latency);
}

Line trace_line(const Series& series, size_t colour) {
  Line line{series.label, colour, series.baseline, {}, {}};
  const std::span intervals(series.trace->intervals);
  const size_t stride = (intervals.size() + kStretches - 1) / kStretches;
  const size_t between_marks = intervals.size() / kMaxMarks;
  size_t next_mark = 0;
  double time = 0;
  std::vector<Point> stretch;
  for (size_t i = 0; i < intervals.size(); ++i) {
    if (!measured(intervals[i].seconds) || !measured(intervals[i].bytes_per_s)) continue;
    stretch.push_back({time += intervals[i].seconds, intervals[i].bytes_per_s});
    if (intervals[i].slow && !series.baseline && i >= next_mark) {
      line.marks.push_back({time, "slow", false});
      next_mark = i + between_marks;
    }
    if (stretch.size() < stride && i + 1 < intervals.size()) continue;
    const auto [low, high] = std::ranges::minmax_element(stretch, {}, &Point::y);
    line.points.push_back(*std::min(low, high));
    if (low != high) line.points.push_back(*std::max(low, high));
    stretch.clear();
  }
  const Row& pass = series.trace->like;
  if (pass.grade() == Verdict::kFail && !series.baseline)
    line.marks.push_back({time, pass.text(kStatus), true});
  return line;
}

/// Calls `plot` for groups of up to kColours series. If one group cannot hold all, no group mixes tests.
template <class Plot>
Html in_groups(std::vector<Series> all, Plot plot) {
  const bool crowded = all.size() > kColours;
  const auto test = [&](const Series& series) { return crowded ? series.rows[0]->text(kTest) : ""; };
  std::ranges::stable_sort(all, {}, test);
  Html html;
  for (size_t start = 0, end = 0; start < all.size(); start = end) {
    while (end < std::min(all.size(), start + kColours) && test(all[end]) == test(all[start])) ++end;
    const Html plots = plot(std::span<const Series>(all).subspan(start, end - start));
    if (!plots.empty()) html.add("<div class=card>{}</div>\n", plots);
  }
  return html;
}

}  // namespace

Html size_plots(const Report& report, Kind kind) {
  std::vector<Series> all = gather(report, kind)[0];
  label(all, fields({kTest, kOp, kTl, kMethod, kPass}));
  return in_groups(std::move(all), [&](std::span<const Series> group) { return size_group(group, kind); });
}

Html single_rows(const Report& report) {
  std::vector<Series> all = gather(report, Kind::kWorkload)[1];
  std::erase_if(all, [](const Series& series) { return series.baseline; });
  std::map<std::string, std::vector<Series>> tests;
  for (Series& series : all) tests[series.rows[0]->text(kTest)].push_back(std::move(series));
  Html html;
  for (auto& [test, group] : tests) {
    label(group, fields({kTest, kOp, kTl, kSize}));
    std::vector<NamedRow> rows;
    for (const Series& series : group) rows.push_back({series.label, series.rows[0]});
    html.add("<div class=card>{}</div>\n", rows_table(Kind::kWorkload, std::move(rows)));
  }
  return html;
}

Html interval_plots(const Report& report) {
  std::vector<Series> all;
  for (const Run* run : runs_of(report, Kind::kWorkload)) {
    for (const Trace& trace : run->traces)
      all.push_back({run, is_baseline(report, run), {&trace.like}, &trace, ""});
  }
  label(all, fields({kTest, kOp, kTl, kSize}));
  return in_groups(std::move(all), [](std::span<const Series> group) {
    std::vector<Line> lines;
    for (const Series& series : group) lines.push_back(trace_line(series, lines.size()));
    const Html plot = draw({"Bandwidth in each interval", Unit::kBandwidth, false, kWide, lines, {}});
    return plot.empty() ? plot : Html().add("{}{}", legend(lines), plot);
  });
}

}  // namespace uctool::report
