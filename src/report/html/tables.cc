#include <algorithm>

#include "report/html/sections.h"

namespace uctool::report {
namespace {

Html status_cell(const Row& row) { return Html().add("<td>{}</td>", badge(row.text(kStatus), row.grade())); }

/// A figure, with a bar for its share of the table's highest.
Html bar_cell(const Row& row, Field field, Unit unit, double highest) {
  const double value = row.number(field);
  Html cell;
  cell.add("<td class=n>{}", show(unit, value));
  const double share = row.grade() != Verdict::kFail && value > 0 ? value / highest : 0;
  return cell.add("<svg class=bar aria-hidden=true><rect width={:.1f}% height=100% rx=2 /></svg></td>",
                  100 * share);
}

Html workload_table(const std::vector<NamedRow>& rows, size_t left_out) {
  double most_bytes = 0;
  double most_ops = 0;
  for (const auto& [name, row] : rows) {
    most_bytes = std::fmax(most_bytes, row->number(kBytesPerS));
    most_ops = std::fmax(most_ops, row->number(kOpsPerS));
  }
  Html body;
  for (const auto& [name, row] : rows) {
    body.add("<tr class={}>{}<td>{}</td>{}{}", colour(row->grade()), status_cell(*row), name,
             bar_cell(*row, kBytesPerS, Unit::kBandwidth, most_bytes),
             bar_cell(*row, kOpsPerS, Unit::kRate, most_ops));
    for (const Field field : {kLatP50, kLatP99, kLatP999, kLatMax})
      body.add("<td class=n>{}</td>", show(Unit::kTime, row->number(field)));
    body.add("</tr>\n");
  }
  return table({"Status", "Row", ">Bandwidth", ">Rate", ">Median", ">p99", ">p99.9", ">Max"}, body, left_out);
}

Html registration_table(const std::vector<NamedRow>& rows, size_t left_out) {
  Html body;
  for (const auto& [name, row] : rows) {
    body.add("<tr><td>{}</td><td class=n>{}</td><td class=n>{}</td></tr>\n", name,
             show(Unit::kTime, row->number(kRegP50)), show(Unit::kTime, row->number(kDeregP50)));
  }
  return table({"Row", ">Register", ">Deregister"}, body, left_out);
}

Html text_rows(const std::vector<NamedRow>& rows, std::initializer_list<Field> columns) {
  Html body;
  for (const auto& [name, row] : rows) {
    body.add("<tr class={}>{}", colour(row->grade()), status_cell(*row));
    for (const Field field : columns) body.add("<td>{}</td>", row->shown(field));
    body.add("</tr>\n");
  }
  return body;
}

}  // namespace

Html rows_table(Kind kind, std::vector<NamedRow> rows) {
  const bool figures = kind == Kind::kWorkload || kind == Kind::kRegistration;
  if (!figures || rows.size() > kTableRows)
    std::ranges::stable_sort(rows, std::greater(), [](const NamedRow& named) { return named.row->grade(); });
  const size_t left_out = rows.size() - std::min(rows.size(), kTableRows);
  rows.resize(rows.size() - left_out);
  if (kind == Kind::kScenarios) {
    return table({"Status", "Scenario", "Transport", "Device", "Reason"},
                 text_rows(rows, {kScenario, kTl, kDevice, kReason}), left_out);
  }
  if (kind == Kind::kChecks) {
    return table({"Status", "Host", "Device", "Port", "Check", "Found", "Advice"},
                 text_rows(rows, {kHost, kDevice, kPort, kCheck, kFound, kAdvice}), left_out);
  }
  return kind == Kind::kRegistration ? registration_table(rows, left_out) : workload_table(rows, left_out);
}

Html comparison_table(const Comparison& comparison) {
  std::array<Html, 2> bodies;  // What changed, and what did not.
  for (const auto& [score, finding] : comparison.findings.items()) {
    const Change outcome = finding.outcome;
    const Verdict grade = outcome >= Change::kWorse    ? Verdict::kFail
                          : outcome == Change::kBetter ? Verdict::kPass
                                                       : Verdict::kNote;
    bodies[outcome == Change::kSame ? 1 : 0].add(
        "<tr class={}><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td class=n>{}</td><td class=n>{}</td>"
        "<td class=n>{}</td></tr>\n",
        colour(grade), badge(name(outcome), grade), finding.file, finding.row, finding.what,
        show(finding.unit, finding.before), show(finding.unit, finding.after), finding.change());
  }
  const auto with_titles = [](const Html& body, size_t left_out) {
    return table({"Outcome", "File", "Row", "What", ">Baseline", ">Now", ">Change"}, body, left_out);
  };
  const size_t left_out = comparison.findings.left_out();
  return Html().add("{}{}", with_titles(bodies[0], bodies[1].empty() ? left_out : 0),
                    folded("Within the tolerance", with_titles(bodies[1], left_out)));
}

}  // namespace uctool::report
