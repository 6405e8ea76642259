#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/doctor/output.h"
#include "cli/common_options.h"
#include "cli/manual/spelling.h"
#include "cli/output/context.h"
#include "probe/probe.h"

namespace uctool {
namespace {

struct DoctorOptions {
  PeerOptions peer;
  RouteOptions route;
  FormatOptions output;
  std::string sysfs;
  bool all = false;
  std::string path_option;  ///< The last option given that needs a HOST.
};

struct Visit {
  std::vector<Section> sections;
  nlohmann::ordered_json context = {{"version", version()}};
  std::optional<Error> error;  ///< If HOST could not be reached.
};

Visit visit_alone(const DoctorOptions& options, const ConnectPlan& plan) {
  misuse_if(!options.path_option.empty(),
            options.path_option + " is about the path to another host, so it needs a HOST");
  Visit visit;
  if (!options.sysfs.empty()) {
    visit.context["sysfs"] = options.sysfs;
    visit.sections = {{options.sysfs, options.sysfs, examine(Sysfs::saved(options.sysfs), own_scope(plan))}};
    return visit;
  }
  const HostFacts host = read_host_facts(/*with_rdma=*/false);
  visit.context["local"] = describe_host(host);
  visit.sections = {{host.hostname, host.hostname, examine(Sysfs::live(), own_scope(plan))}};
  return visit;
}

Visit visit_both(const DoctorOptions& options, const ConnectPlan& plan) {
  const PathReport report = probe_path(plan, Probing::kLoad);
  const HostFacts own = read_host_facts(/*with_rdma=*/false);
  const std::string& far = options.peer.host;
  Visit visit;
  visit.context["local"] = describe_host(own);
  if (report.hosts) visit.context["remote"] = describe_host((*report.hosts)[1]);
  visit.sections = {{own.hostname, own.hostname, report.ends[0]},
                    {far, far, report.ends[1]},
                    {far, "the path to " + far, report.path, /*always_in_full=*/true}};
  std::erase_if(visit.sections, [](const Section& section) { return section.findings.empty(); });
  visit.error = report.unreachable;
  return visit;
}

void write_rows(const Visit& visit, Format format, OutputFile& file) {
  const auto sink = make_sink(format, finding_columns(), file);
  sink->begin({}, visit.context);
  for (const Section& section : visit.sections) {
    for (const Finding& finding : section.findings) sink->row(finding_values(section.host, finding));
  }
  sink->end(visit.error ? &*visit.error : nullptr);
}

ExitStatus run_doctor(const DoctorOptions& options) {
  misuse_if(!options.sysfs.empty() && !options.peer.host.empty(),
            "--sysfs reads a saved tree, so it takes no HOST");
  const ConnectPlan plan = options.route.plan(options.peer);
  const Format format = options.output.chosen();
  OutputFile file(options.output.path);
  const Visit visit = options.peer.host.empty() ? visit_alone(options, plan) : visit_both(options, plan);
  if (format == Format::kTable) {
    file.write(findings_as_text(visit.sections, options.all, wants_colour(file.fd())));
  } else if (format == Format::kPrometheus) {
    file.write(findings_as_prometheus(visit.sections));
  } else {
    write_rows(visit, format, file);
  }
  if (visit.error) throw Error(*visit.error);
  const bool failed = std::ranges::any_of(
      visit.sections, [](const Section& section) { return section.count(Verdict::kFail) != 0; });
  return failed ? kExitWrong : kExitPassed;
}

/// Has each of the group's options that needs a HOST record its name in `path_option`.
OptionGroup needing_host(OptionGroup group, DoctorOptions& options) {
  for (Option& option : group.options) {
    const std::string name = long_name(option);
    if (name == "HOST" || name == "--device" || name == "--ib-port") continue;
    option.take = [&options, name, take = option.take](Text text) {
      take(text);
      options.path_option = name;
    };
  }
  return group;
}

}  // namespace

Command doctor_command() {
  const auto options = std::make_shared<DoctorOptions>();
  options->output.offers_prometheus = true;
  const OptionGroup checks{
      "Checks",
      {text_option("--sysfs", "DIR", "Read this saved copy of /sys, and nothing of this host",
                   options->sysfs),
       {"--all", "", "List every check in the table, as the other formats do",
        [&all = options->all](Text) { all = true; }}}};
  return {"doctor",
          "Say what is wrong with this host, or with the path to HOST",
          {checks, needing_host(options->peer.group(), *options),
           needing_host(options->route.group(), *options), options->output.group()},
          [options](const std::vector<std::string>&) { return run_doctor(*options); }};
}

}  // namespace uctool
