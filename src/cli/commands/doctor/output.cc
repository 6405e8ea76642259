#include "cli/commands/doctor/output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "results/prometheus.h"

namespace uctool {
namespace {

/// One finding, with every place that has it.
struct Entry {
  const Finding* finding;
  std::vector<std::string> places;
};

std::vector<Entry> gather(const Findings& findings) {
  std::vector<Entry> entries;
  std::map<std::tuple<Verdict, std::string_view, std::string_view, std::string_view>, size_t> seen;
  for (const Finding& finding : findings) {
    const auto [at, fresh] =
        seen.try_emplace({finding.level, finding.check, finding.found, finding.advice}, entries.size());
    if (fresh) entries.push_back({&finding, {}});
    if (!finding.device.empty()) entries[at->second].places.push_back(finding.place());
  }
  return entries;
}

/// The lines of a finding, folded under its status.
std::string fold(std::string_view status, const std::string& text) {
  constexpr size_t kIndent = 11;
  constexpr size_t kRoom = 110 - kIndent;
  std::string lines;
  const std::string safe = printable(text);
  for (std::string_view rest = safe; !rest.empty();) {
    // A command in back quotes stays whole, to be copied.
    size_t end = rest.size();
    bool quoted = false;
    for (size_t i = 0; rest.size() > kRoom && i < rest.size() && (i <= kRoom || end == rest.size()); ++i) {
      quoted ^= rest[i] == '`';
      if (rest[i] == ' ' && !quoted && i != 0) end = i;
    }
    lines += fmt::format("{:<{}}{}\n", lines.empty() ? status : "", kIndent, rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return lines;
}

std::string entry_text(const Entry& entry, bool colour) {
  constexpr std::array kColours = {32, 0, 36, 33, 31};
  const Finding& finding = *entry.finding;
  std::string status = fmt::format("  {:<9}", finding.status());
  if (colour) status = fmt::format("\033[{}m{}\033[0m", kColours.at(rank(finding.level)), status);
  const std::string places = entry.places.empty() ? "" : fmt::format("{}: ", fmt::join(entry.places, ", "));
  return fold(status, places + finding.found) +
         fold("", finding.advice.empty() ? "" : "-> " + finding.advice);
}

std::string counts_text(const Section& section) {
  const size_t failures = section.count(Verdict::kFail);
  const size_t warnings = section.count(Verdict::kWarn);
  std::vector<std::string> parts;
  if (failures != 0) parts.push_back(count_of(failures, "failure"));
  if (warnings != 0) parts.push_back(count_of(warnings, "warning"));
  if (parts.empty()) parts.emplace_back("no fault found");
  return fmt::format("{}; {} passed", fmt::join(parts, ", "), count_of(section.count(Verdict::kOk), "check"));
}

std::string section_text(const Section& section, bool all, bool colour) {
  std::vector<Entry> entries = gather(section.findings);
  if (!section.always_in_full) {
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry& a, const Entry& b) { return a.finding->level > b.finding->level; });
  }
  std::string text = fmt::format("{}: {}\n", printable(section.title), counts_text(section));
  std::set<std::string_view> unknown;
  for (const Entry& entry : entries) {
    const Finding& finding = *entry.finding;
    if (all || section.always_in_full || finding.level > Verdict::kUnknown) {
      text += entry_text(entry, colour);
    } else if (finding.level == Verdict::kUnknown) {
      unknown.insert(finding.check);
    }
  }
  return text + fold("  unknown", fmt::format("{}", fmt::join(unknown, ", ")));
}

}  // namespace

std::vector<Column> finding_columns() {
  return {{name(field::kHost), ""},   {name(field::kDevice), ""},
          {name(field::kPort), ""},   {name(field::kCheck), ""},
          {name(field::kStatus), ""}, {name(field::kFound), ""},
          {name(field::kAdvice), ""}, {"time", ""}};
}

std::vector<Value> finding_values(const std::string& host, const Finding& finding) {
  return {value_of(host),
          value_of(finding.device),
          finding.port != 0 ? Value(uint64_t{finding.port}) : Value(),
          value_of(finding.check),
          value_of(finding.status()),
          value_of(finding.found),
          value_of(finding.advice),
          timestamp()};
}

std::string findings_as_text(const std::vector<Section>& sections, bool all, bool colour) {
  std::string text;
  for (const Section& section : sections)
    text += (text.empty() ? "" : "\n") + section_text(section, all, colour);
  return text;
}

std::string findings_as_prometheus(const std::vector<Section>& sections) {
  // Finding::found is not a label: it holds counts, and each new value would start a time series.
  std::map<PrometheusText::Labels, Verdict> worst;
  std::map<std::string, std::map<Verdict, double>> totals;
  for (const Section& section : sections) {
    for (const Finding& finding : section.findings) {
      Verdict& level = worst[{{"host", section.host},
                              {"device", finding.device},
                              {"port", finding.port != 0 ? std::to_string(finding.port) : ""},
                              {"check", finding.check}}];
      level = std::max(level, finding.level);
      ++totals[section.host][finding.level];
    }
  }
  PrometheusText text;
  for (const auto& [labels, level] : worst)
    text.gauge("uctool_doctor_status", "0 ok, 1 unknown, 2 note, 3 warn, 4 fail.", labels,
               static_cast<double>(rank(level)));
  for (auto& [host, counts] : totals) {
    for (const Verdict level : kFindingVerdicts)
      text.gauge("uctool_doctor_findings", "Findings of each status.",
                 {{"host", host}, {"status", std::string(name(level))}}, counts[level]);
  }
  return text.text();
}

}  // namespace uctool
