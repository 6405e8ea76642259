#include "cli/commands/fabric/verdict.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "results/show.h"

namespace uctool {
namespace {

using fabric::Extent;

constexpr size_t kMostSuspectsShown = 40;
constexpr const char* kWholeFabric = "(fabric)";

std::string figures_text(const fabric::FlowFigures& figures) {
  std::vector<std::string> parts;
  if (figures.bytes_per_s > 0) parts.push_back(show_bits(double{figures.bytes_per_s}));
  if (figures.latency_ns > 0) parts.push_back(show_time(double{figures.latency_ns}));
  return fmt::format("{}", fmt::join(parts, " and "));
}

/// Puts one suspect of a rail into words.
class Wording {
 public:
  Wording(const fabric::RailReport& report, const fabric::Suspect& suspect,
          const std::vector<std::string>& names)
      : report_(report), suspect_(suspect), names_(names), example_(&cell(suspect.cells[0])) {
    for (const size_t index : suspect.cells) {
      if (!example_->retested && cell(index).retested && cell(index).figures.verdict == verdict())
        example_ = &cell(index);
    }
  }

  SuspectReport in_words() const {
    const std::string_view kind = name(verdict());
    SuspectReport suspect{kWholeFabric, what_failed() + "; " + example(), kind, suspect_.extent, "",
                          report_.rail};
    if (suspect_.extent == Extent::kFabric) return suspect;
    suspect.host = names_[suspect_.host];
    suspect.host_report = host_report(suspect_.host);
    if (!suspect_.names_peer()) return suspect;
    suspect.peer = names_[suspect_.peer];
    suspect.peer_report = host_report(suspect_.peer);
    return suspect;
  }

 private:
  const fabric::Cell& cell(size_t index) const { return report_.analysis.evidence.cells[index]; }
  Verdict verdict() const { return example_->figures.verdict; }

  fabric::HostReport host_report(fabric::Host host) const {
    const auto found = report_.host_reports.find(host);
    return found != report_.host_reports.end() ? found->second : fabric::HostReport{};
  }

  std::string what_failed() const {
    const char* what = verdict() == Verdict::kCorrupt    ? "wrong data"
                       : verdict() == Verdict::kError    ? "errors"
                       : verdict() == Verdict::kUnstable ? "unstable"
                                                         : "slow";
    const std::string share = fmt::format("{} in {} of {}", what, suspect_.cells.size(), suspect_.out_of);
    switch (suspect_.extent) {
      case Extent::kSend: return share + " flows that it sends";
      case Extent::kReceive: return share + " flows that it receives";
      case Extent::kPair: return fmt::format("{} both ways with {}", what, names_[suspect_.peer]);
      case Extent::kFlow: return fmt::format("{} towards {}", what, names_[suspect_.peer]);
      case Extent::kFabric: return fmt::format("no flow passed, of {}", suspect_.out_of);
      case Extent::kHost: break;
    }
    const bool cut = report_.analysis.evidence.states[suspect_.host] == fabric::HostState::kCut;
    return cut ? "cut off from the others, though it answers; " + share + " flows tried"
               : share + " of its flows";
  }

  std::string example() const {
    const std::string flow = names_[example_->flow.source] + " to " + names_[example_->flow.target];
    if (example_->figures.failed()) {
      const auto why = report_.failures.find(example_->flow);
      return flow + (why != report_.failures.end() ? ": " + why->second : " failed");
    }
    return fmt::format("{} had {} {}, where the median is {}", flow, figures_text(example_->figures),
                       example_->retested ? "alone" : "beside others (not retested alone)",
                       figures_text(report_.analysis.median));
  }

  const fabric::RailReport& report_;
  const fabric::Suspect& suspect_;
  const std::vector<std::string>& names_;
  const fabric::Cell* example_;
};

void add_host_report(std::vector<std::string>& lines, const std::string& host,
                     const fabric::HostReport& report) {
  for (const Finding& finding : report.findings) {
    lines.push_back(fmt::format("    {} {}: {}", host, finding.status(), finding.text()));
    if (!finding.advice.empty()) lines.push_back("      " + finding.advice);
  }
  if (!report.changes.empty())
    lines.push_back(fmt::format("    {} counted {}", host, describe(report.changes)));
}

}  // namespace

RailSummary RailSummary::of(const fabric::RailReport& report) {
  const fabric::RailAnalysis& analysis = report.analysis;
  RailSummary summary{report.rail, report.transport, analysis.evidence.cells.size()};
  for (const fabric::Cell& cell : analysis.evidence.cells) {
    summary.measured += cell.figures.verdict != Verdict::kUnmeasured ? 1 : 0;
    summary.retested += cell.retested ? 1 : 0;
    summary.worked += cell.figures.worked() ? 1 : 0;
  }
  summary.cleared = analysis.cleared;
  summary.median = analysis.median;
  summary.limits = analysis.limits;
  summary.total_bytes_per_s = report.total_bytes_per_s.value_or(0);
  return summary;
}

std::string RailSummary::text() const {
  std::string line =
      fmt::format("{}{} of {} flows measured", rail.empty() ? "" : rail + ": ", measured, flows);
  if (!transport.empty()) line += " on " + transport;
  if (worked != 0) line += "; median " + figures_text(median);
  if (total_bytes_per_s > 0) line += "; together " + show_bits(total_bytes_per_s);
  if (cleared != 0) line += fmt::format("; {} slow only beside others", cleared);
  return line;
}

void FabricVerdict::add(const fabric::RailReport& report) {
  rails.push_back(RailSummary::of(report));
  for (const fabric::Suspect& suspect : report.analysis.suspects)
    suspects.push_back(Wording(report, suspect, hosts).in_words());
  if (const size_t flows = report.analysis.short_under_load; flows != 0) {
    suspects.push_back({kWholeFabric,
                        count_of(flows, "flow") + " fell short of a threshold under load, but not alone",
                        "slow", Extent::kFabric, "", report.rail});
  }
}

std::vector<std::string> FabricVerdict::lines() const {
  std::vector<std::string> lines = {
      fmt::format("Verdict: {} among {} hosts",
                  suspects.empty() ? "no suspects" : count_of(suspects.size(), "suspect"), hosts.size())};
  for (const SuspectReport& suspect :
       std::span(suspects).first(std::min(suspects.size(), kMostSuspectsShown))) {
    lines.push_back(fmt::format("  {}{}: {}", suspect.host, suspect.rail.empty() ? "" : " on " + suspect.rail,
                                suspect.reason));
    add_host_report(lines, suspect.host, suspect.host_report);
    add_host_report(lines, suspect.peer, suspect.peer_report);
  }
  if (suspects.size() > kMostSuspectsShown)
    lines.push_back(fmt::format("  and {} more, which --json lists", suspects.size() - kMostSuspectsShown));
  return lines;
}

}  // namespace uctool
