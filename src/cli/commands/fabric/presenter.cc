#include "cli/commands/fabric/presenter.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/commands/fabric/heat_map.h"
#include "cli/output/context.h"
#include "results/columns.h"

namespace uctool {
namespace {

using Ordered = nlohmann::ordered_json;

/// Up to this many hosts, a terminal gets every row.
constexpr size_t kFewHosts = 4;
/// Where the fabric's own columns go. They must keep their places in CSV as result_columns() grows.
constexpr ptrdiff_t kOwnColumnsAt = 44;

std::string show_retest(const Value& value) { return std::get<bool>(value) ? "retest" : ""; }

std::vector<Column> fabric_columns(const fabric::FabricPlan& plan) {
  int width = 6;
  for (const fabric::HostSpec& host : plan.hosts)
    width = std::max(width, static_cast<int>(host.destination.host.size()));
  const bool rails = plan.all_rails || plan.rails.size() > 1;
  std::vector<Column> columns = {{name(field::kSource), "source", -width}};
  for (Column& column : result_columns(plan.flow.job.latency, plan.flow.job.bandwidth)) {
    constexpr std::array<std::string_view, 5> kShown = {"bandwidth", "median", "p99", "checked", "status"};
    if (std::ranges::find(kShown, column.title) == kShown.end()) column.title.clear();
    if (column.key == name(field::kLatP50) && !column.title.empty()) column.title = "latency";
    columns.push_back(column.key == name(field::kPeer) ? Column{name(field::kPeer), "peer", -width} : column);
  }
  columns.insert(columns.begin() + kOwnColumnsAt, {{name(field::kLatSize), ""},
                                                   {"round", ""},
                                                   {name(field::kRetest), " ", -6, show_retest},
                                                   {name(field::kReason), ""},
                                                   {name(field::kRail), rails ? "rail" : "", -1}});
  return columns;
}

std::vector<Value> fabric_values(const fabric::Row& row) {
  std::vector<Value> values = result_values(row.result);
  values.insert(values.begin(), value_of(row.source));
  values.insert(values.begin() + kOwnColumnsAt,
                {value_of(row.latency_size), value_of(std::optional<uint64_t>(row.round)), row.retest,
                 value_of(row.reason), value_of(row.rail)});
  return values;
}

Ordered describe_member(const fabric::Member& member) {
  Ordered facts = {{"name", member.name}, {"hostname", nullptr}, {"kernel", nullptr}, {"version", nullptr}};
  if (member.facts) facts.update(describe_host(*member.facts));
  return facts;
}

}  // namespace

FabricPresenter::FabricPresenter(const fabric::FabricPlan& plan, Format format, OutputFile& file,
                                 std::string replay, std::string launch)
    : plan_(plan),
      format_(format),
      file_(file),
      replay_(std::move(replay)),
      launch_(std::move(launch)),
      sink_(format == Format::kPrometheus ? nullptr : make_sink(format, fabric_columns(plan), file)),
      brief_(format == Format::kTable && isatty(file.fd()) == 1 && plan.hosts.size() > kFewHosts) {
  for (const fabric::HostSpec& host : plan.hosts) verdict_.hosts.push_back(printable(host.destination.host));
}

ExitStatus FabricPresenter::run() {
  if (sink_) {
    fill_sink(*sink_, file_, [this] { measure(); });
  } else {
    measure();
    file_.write(verdict_.prometheus());
  }
  if (corrupt_) return kExitWrong;
  if (std::ranges::none_of(verdict_.rails, &RailSummary::worked)) return kExitCannotStart;
  return verdict_.suspects.empty() ? kExitPassed : kExitSlow;
}

void FabricPresenter::measure() {
  const auto progress = [this, shown = ProgressBar::available()](const std::string& rail,
                                                                 const Progress& done) {
    if (shown) bar_.draw(printable(rail.empty() ? "fabric" : rail), done);
  };
  fabric::run_fabric(
      plan_, {std::bind_front(&FabricPresenter::started, this), std::bind_front(&FabricPresenter::row, this),
              progress, std::bind_front(&FabricPresenter::concluded, this), [this](Duration whole_run) {
                bar_.clear();
                forecast_.offer(whole_run);
              }});
  if (sink_) sink_->annotate(verdict_.json());
  summarise([this](bool /*colour*/) {
    std::string text = "\n";
    for (const std::string& line : verdict_.lines()) text += printable(line) + "\n";
    return text;
  });
}

void FabricPresenter::started(const std::vector<fabric::Member>& members,
                              const std::vector<std::string>& notes) {
  for (const std::string& note : notes) say("note: " + note);
  if (!sink_) return;
  const Job& job = plan_.flow.job;
  const std::string_view pattern = fabric::kPatternNames.at(static_cast<size_t>(plan_.method.pattern));
  Ordered hosts = Ordered::array();
  for (const fabric::Member& member : members) hosts.push_back(describe_member(member));
  Ordered context = describe_run(job, replay_);
  context.update({{"pattern", pattern},
                  {"launch", launch_},
                  {"settings", plan_.flow.connect.route.settings.given},
                  {"hosts", hosts},
                  {"notes", notes}});
  sink_->begin({fmt::format("fabric of {} hosts, pattern {}, seed {}{}", members.size(), pattern, job.seed,
                            brief_ ? "; only failures and retests are listed" : "")},
               context);
}

void FabricPresenter::row(const fabric::Row& row) {
  corrupt_ |= row.result.verdict == Verdict::kCorrupt;
  if (row.result.peer.empty()) {
    bar_.clear();
    say(fmt::format("going on without {}: {}", row.source, row.reason));
    verdict_.suspects.push_back({printable(row.source), "does not take part: " + row.reason, "dead"});
  }
  if (!sink_ || (brief_ && !row.retest && row.result.verdict <= Verdict::kUnchecked)) return;
  if (isatty(file_.fd()) == 1) bar_.clear();
  sink_->row(fabric_values(row));
}

void FabricPresenter::concluded(const fabric::RailReport& report) {
  bar_.clear();
  verdict_.add(report);
  summarise([&](bool colour) {
    return fmt::format("\n{}\n{}", printable(verdict_.rails.back().text()),
                       draw_heat_map(report.analysis, verdict_.hosts, colour));
  });
}

void FabricPresenter::summarise(const std::function<std::string(bool)>& draw) {
  if (format_ == Format::kTable) file_.append(draw(wants_colour(file_.fd())));
  if (format_ != Format::kTable || file_.fd() != STDOUT_FILENO)
    write_stderr(draw(wants_colour(STDERR_FILENO)));
}

}  // namespace uctool
