#include <algorithm>

#include "fabric/analysis/blame.h"
#include "report/html/matrix.h"
#include "report/html/sections.h"
#include "report/top.h"

namespace uctool::report {
namespace {

constexpr size_t kWorstFlows = 20;

Shade worst_shade(const Rail& rail, const Flow& flow) {
  return std::max(shade(rail, flow, kBytesPerS), shade(rail, flow, kLatP50));
}
bool off(Shade shade) { return shade >= Shade::kMarkedSlow; }

double badness(const Rail& rail, const Flow& flow) {
  const double times = std::max(shortfall(rail, flow, kBytesPerS), shortfall(rail, flow, kLatP50));
  return static_cast<double>(worst_shade(rail, flow)) + times / (1 + times);
}

/// For a file without suspects: the hosts that were lost, and those that the rule of `fabric` blames.
std::vector<Suspect> standing_out(const Fabric& fabric, const std::string& name, const Rail& rail) {
  std::vector<Suspect> found;
  found.reserve(rail.lost.size());
  for (const Flow& flow : rail.lost)
    found.push_back({fabric.hosts[flow.source], "", name, "dead", fabric.reasons[flow.reason], {}});
  const auto slow = [&](const Flow& flow) { return off(worst_shade(rail, flow)); };
  for (const fabric::Suspect& suspect : fabric::localize_faults(rail.evidence(fabric.hosts.size(), slow))) {
    if (suspect.names_peer() || suspect.extent == fabric::Extent::kFabric) continue;
    const char* way = suspect.extent == fabric::Extent::kHost   ? "from and to"
                      : suspect.extent == fabric::Extent::kSend ? "from"
                                                                : "to";
    found.push_back({fabric.hosts[suspect.host],
                     "",
                     name,
                     "outlier",
                     fmt::format("{} of the {} {} it failed or were far from the median",
                                 suspect.cells.size(), counted(suspect.out_of, "flow"), way),
                     {}});
  }
  return found;
}

Html suspects_table(const std::vector<Suspect>& suspects) {
  Html rows;
  const size_t shown = std::min(suspects.size(), kTableRows);
  for (size_t i = 0; i < shown; ++i) {
    const Suspect& suspect = suspects[i];
    Html evidence;
    for (const std::string& line : suspect.evidence) evidence.add("<div class=aside>{}</div>", line);
    const Verdict grade =
        suspect.kind == "slow" || suspect.kind == "outlier" ? Verdict::kWarn : Verdict::kFail;
    rows.add("<tr class={}><td>{}</td><td class=name><b>{}{}{}</b>{}{}</td><td>{}{}</td></tr>\n",
             colour(grade), badge(suspect.kind.empty() ? "suspect" : suspect.kind, grade), suspect.host,
             suspect.peer.empty() ? "" : " and ", suspect.peer, suspect.rail.empty() ? "" : " on ",
             suspect.rail, suspect.reason, evidence);
  }
  return table({"Fault", "Host", "Why"}, rows, suspects.size() - shown);
}

class RailView {
 public:
  RailView(const Fabric& fabric, const std::string& name, const Rail& rail,
           const std::vector<Suspect>& suspects)
      : fabric_(fabric), name_(name), rail_(rail), blamed_(fabric.hosts.size()) {
    std::vector<bool> leads(fabric.hosts.size());
    for (const Suspect& suspect : suspects) {
      if (!suspect.rail.empty() && suspect.rail != name) continue;
      for (const std::string* named : {&suspect.host, &suspect.peer}) {
        const uint32_t host = fabric.find(*named);
        if (host == leads.size()) continue;
        if (!leads[host]) leaders_.push_back(host);
        leads[host] = true;
        if (suspect.peer.empty()) blamed_[host] = true;
      }
    }
    rank_flows();
  }

  Html html() const {
    Html plots;
    for (const Field field : {kBytesPerS, kLatP50}) {
      // With nothing measured, one matrix still shows what failed.
      if (measured(rail_.median(field)) || (field == kLatP50 && plots.empty()))
        plots.add("{}", matrix(fabric_, rail_, field, leaders_));
    }
    Html html;
    html.add("<div class=card>");
    if (!name_.empty()) html.add("<h3>Rail {}</h3>", name_);
    return html.add("{}<div class=\"plots two\">{}</div>{}</div>\n", tiles(), plots, worst_flows());
  }

  size_t unexplained = 0;  ///< Failed or slow flows between hosts that are not blamed.

 private:
  /// A blamed host gets one line, so that it cannot crowd out a bad pair.
  void rank_flows() {
    std::map<uint32_t, const Flow*> worst_of_blamed;
    for (const Flow& flow : rail_.flows) {
      if (!off(worst_shade(rail_, flow))) continue;
      ++off_;
      if (!blamed_[flow.source] && !blamed_[flow.peer]) {
        ++unexplained;
        worst_.offer(badness(rail_, flow), [&] { return &flow; });
        continue;
      }
      const Flow*& worst = worst_of_blamed[blamed_[flow.source] ? flow.source : flow.peer];
      if (worst == nullptr || badness(rail_, flow) > badness(rail_, *worst)) worst = &flow;
    }
    for (const auto& entry : worst_of_blamed)
      worst_.offer(badness(rail_, *entry.second), [&] { return entry.second; });
  }

  Html tiles() const {
    Html html;
    const auto tile = [&](const std::string& figure, const std::string& words) {
      html.add("<li><b>{}</b>{}</li>", figure, words);
    };
    const Row& like = rail_.like;
    tile(counted(fabric_.hosts.size(), "host"), like.label(fields({kOp, kTl})));
    tile(counted(rail_.flows.size(), "flow"), fmt::format("{} failed or far from the median", off_));
    if (measured(rail_.median_bytes_per_s))
      tile(show(Unit::kBandwidth, rail_.median_bytes_per_s), "median at size " + like.shown(kSize));
    if (measured(rail_.median_latency_ns))
      tile(show(Unit::kTime, rail_.median_latency_ns), "median " + like.label(fields({kLatSize})));
    return Html().add("<ul class=tiles>{}</ul>\n", html);
  }

  Html worst_flows() const {
    Html rows;
    for (const auto& [score, flow] : worst_.items()) {
      const Verdict grade = flow->state > Verdict::kSlow ? Verdict::kFail : Verdict::kWarn;
      rows.add(
          "<tr class={}><td>{}</td><td class=name>{}</td><td class=n>{}</td><td "
          "class=n>{}</td><td>{}</td></tr>\n",
          colour(grade), badge(flow->state == Verdict::kPass ? "outlier" : name(flow->state), grade),
          fabric_.label(*flow), show(Unit::kBandwidth, flow->bytes_per_s),
          show(Unit::kTime, flow->latency_ns), fabric_.reasons[flow->reason]);
    }
    if (rows.empty()) return rows;
    return Html().add(
        "<h3>The worst flows, with one for each suspect host</h3>{}",
        table({"Status", "Flow", ">Bandwidth", ">Latency", "Reason"}, rows, off_ - worst_.items().size()));
  }

  const Fabric& fabric_;
  const std::string& name_;
  const Rail& rail_;
  std::vector<uint32_t> leaders_;
  std::vector<bool> blamed_;
  Top<const Flow*> worst_{kWorstFlows};
  size_t off_ = 0;
};

}  // namespace

FabricPart fabric_part(const Run& run) {
  if (run.kind != Kind::kFabric) return {};
  const bool judged = run.context.judged;
  std::vector<Suspect> suspects = run.context.suspects;
  for (const auto& [name, rail] : run.fabric.rails) {
    if (!judged) std::ranges::move(standing_out(run.fabric, name, rail), std::back_inserter(suspects));
  }
  FabricPart part;
  part.html.add(
      "<div class=\"card suspects\"><h3>{}: {}</h3>", run.name,
      judged ? counted(suspects.size(), "suspect") : counted(suspects.size(), "host") + " standing out");
  if (!judged)
    part.html.add(
        "<p class=aside>Only the JSON of a finished run has its verdict. This is from the rows.</p>");
  part.html.add("{}</div>\n", suspects_table(suspects));
  for (const auto& [name, rail] : run.fabric.rails) {
    const RailView view(run.fabric, name, rail, suspects);
    part.html.add("{}", view.html());
    if (!judged) part.standing_out += view.unexplained;
  }
  if (!judged) part.standing_out += suspects.size();
  return part;
}

}  // namespace uctool::report
