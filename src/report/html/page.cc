#include <fmt/ranges.h>

#include <algorithm>

#include "base/version.h"
#include "report/html/sections.h"
#include "report/html/style.h"

namespace uctool::report {
namespace {

/// With more files than this, their rows are plotted but not listed.
constexpr size_t kMaxFilesInFull = 50;

struct Headline {
  Verdict grade = Verdict::kPass;
  std::vector<std::string> faults;

  void add(Verdict found, std::string words) {
    grade = std::max(grade, found);
    faults.push_back(std::move(words));
  }
};

Html status_counts(const std::map<Verdict, size_t>& statuses) {
  Html html;
  for (const auto& [status, count] : statuses)
    html.add(" {}", badge(fmt::format("{} {}", with_commas(count), name(status)), status));
  return html;
}

/// A slow flow that a retest cleared does not count.
size_t count_slow_flows(const Run& run) {
  size_t count = 0;
  for (const auto& [name, rail] : run.fabric.rails)
    count += static_cast<size_t>(std::ranges::count(rail.flows, Verdict::kSlow, &Flow::state));
  return count;
}

Html banner(const Report& report, size_t standing_out) {
  std::map<Verdict, size_t> statuses;
  size_t stopped = 0;
  size_t suspects = 0;
  size_t rows = 0;
  size_t failed = 0;
  size_t warned = 0;
  size_t slow_flows = 0;
  for (const Run& run : report.runs) {
    for (const auto& [status, count] : run.statuses) {
      statuses[status] += count;
      rows += count;
    }
    rows += run.kind == Kind::kRegistration ? run.rows.size() : 0;
    stopped += !run.context.error.empty() || run.kind == Kind::kEmpty ? 1U : 0U;
    failed += run.count(Verdict::kFail);
    warned += run.kind == Kind::kFabric ? 0 : run.count(Verdict::kWarn);
    slow_flows += count_slow_flows(run);
    suspects += run.context.suspects.size();
  }
  Headline headline;
  if (report.comparison && report.comparison->regressed())
    headline.add(Verdict::kFail, "Short of the baseline");
  if (suspects != 0) headline.add(Verdict::kFail, counted(suspects, "suspect"));
  if (stopped != 0) headline.add(Verdict::kFail, counted(stopped, "run") + " did not finish");
  if (failed != 0) headline.add(Verdict::kFail, counted(failed, "row") + " failed");
  if (warned != 0) headline.add(Verdict::kWarn, counted(warned, "row") + " fell short");
  if (slow_flows != 0) headline.add(Verdict::kWarn, counted(slow_flows, "flow") + " marked slow");
  if (standing_out != 0) headline.add(Verdict::kWarn, "Parts of the fabric stand out");
  if (headline.faults.empty())
    headline.add(Verdict::kPass, report.comparison ? "No regression" : "Nothing failed");
  return Html().add("<div class=\"verdict {}\" id=verdict><strong>{}</strong><p>{} in {}{}</p></div>\n",
                    colour(headline.grade), fmt::format("{}", fmt::join(headline.faults, " · ")),
                    counted(rows, "row"), counted(report.runs.size(), "file"), status_counts(statuses));
}

Html baseline_part(const Report& report) {
  if (!report.comparison || !report.baseline) return {};
  return Html().add("<div class=card><h3>{}</h3><p>{}.</p>{}</div>\n", report.baseline->name,
                    report.comparison->summary(), comparison_table(*report.comparison));
}

/// What stopped a run, and the workloads' rows that did not pass.
Html failures_part(const Report& report) {
  Html html;
  std::vector<NamedRow> rows;
  for (const Run& run : report.runs) {
    if (!run.context.error.empty() || run.kind == Kind::kEmpty) {
      html.add("<p class=stopped>{} <b>{}</b> {}</p>\n", badge("stopped", Verdict::kFail), run.name,
               run.context.error.empty() ? "has no rows" : run.context.error);
    }
    for (const Row& row : run.rows) {
      if (run.kind == Kind::kWorkload && row.grade() >= Verdict::kWarn)
        rows.push_back({run.name + ": " + describe(row), &row});
    }
  }
  html.add("{}", rows_table(Kind::kWorkload, std::move(rows)));
  return html.empty() ? html : Html().add("<div class=card>{}</div>\n", html);
}

template <class Wanted>
Html rows_of(const Run& run, Wanted wanted) {
  std::vector<NamedRow> rows;
  for (const Row& row : run.rows) {
    if (wanted(row)) rows.push_back({describe(row), &row});
  }
  return rows_table(run.kind, std::move(rows));
}

/// For test and doctor: what needs attention, and the rest on a click.
Html findings_part(const Report& report, Kind kind) {
  Html html;
  for (const Run& run : report.runs) {
    if (run.kind != kind) continue;
    html.add("<div class=card><h3>{}{}</h3>{}{}</div>\n", run.name, status_counts(run.statuses),
             rows_of(run, [](const Row& row) { return row.grade() >= Verdict::kWarn; }),
             folded("Rows that need no attention",
                    rows_of(run, [](const Row& row) { return row.grade() < Verdict::kWarn; })));
  }
  return html;
}

Html file_card(const Run& run, bool baseline, bool with_rows) {
  Html facts;
  for (const auto& [title, text] : run.context.facts) facts.add("<dt>{}</dt><dd>{}</dd>", title, text);
  for (const auto* notes : {&run.context.notes, &run.warnings}) {
    for (const std::string& note : *notes) facts.add("<dt>Note</dt><dd>{}</dd>", note);
  }
  Html html;
  html.add("<div class=card><h3>{}{}{}</h3>", run.name, baseline ? " (the baseline)" : "",
           status_counts(run.statuses));
  if (!facts.empty()) html.add("<dl>{}</dl>", facts);
  if (with_rows && (run.kind == Kind::kWorkload || run.kind == Kind::kRegistration))
    html.add("{}", folded(counted(run.rows.size(), "row"), rows_of(run, [](const Row&) { return true; })));
  return html.add("</div>\n");
}

Html files_part(const Report& report) {
  Html html;
  for (const Run& run : report.runs)
    html.add("{}", file_card(run, false, report.runs.size() <= kMaxFilesInFull));
  if (report.baseline) html.add("{}", file_card(*report.baseline, true, true));
  return html;
}

}  // namespace

std::string page(const Report& report) {
  FabricPart fabrics;
  for (const Run& run : report.runs) {
    const FabricPart part = fabric_part(run);
    fabrics.html.add("{}", part.html);
    fabrics.standing_out += part.standing_out;
  }
  const std::tuple<std::string_view, std::string_view, Html> parts[] = {
      {"failures", "Did not pass", failures_part(report)},
      {"baseline", "Against the baseline", baseline_part(report)},
      {"fabric", "Fabric", fabrics.html},
      {"sizes", "By size", size_plots(report, Kind::kWorkload)},
      {"intervals", "Over time", interval_plots(report)},
      {"operations", "By operation", single_rows(report)},
      {"registration", "Registration", size_plots(report, Kind::kRegistration)},
      {"scenarios", "Scenarios", findings_part(report, Kind::kScenarios)},
      {"checks", "Checks", findings_part(report, Kind::kChecks)},
      {"files", "Files", files_part(report)}};
  Html links;
  Html body;
  for (const auto& [id, title, part] : parts) {
    if (part.empty()) continue;
    links.add("<a href=\"#{}\">{}</a>", id, title);
    body.add("<section id={}><h2>{}</h2>\n{}</section>\n", id, title, part);
  }
  Html rest;
  rest.add(
      "<title>uctool report: {}{}</title></head>\n<body><header><h1>uctool "
      "report</h1><nav>{}</nav></header>\n"
      "<main>{}{}</main>\n<footer>Made by uctool {}. Gb/s is 10<sup>9</sup> bits a second. Sizes such as 64K "
      "are powers of 1024.</footer></body></html>\n",
      report.runs.front().name, report.runs.size() > 1 ? " and others" : "", links,
      banner(report, fabrics.standing_out), body, version());
  return std::string(kPageStart) + rest.text();
}

}  // namespace uctool::report
