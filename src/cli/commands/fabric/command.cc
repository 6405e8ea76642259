#include "cli/command.h"
#include "base/text.h"
#include "cli/commands/fabric/options.h"
#include "cli/commands/fabric/presenter.h"
#include "fabric/run/launched.h"

namespace uctool {
namespace {

ExitStatus run_fabric_command(const FabricOptions& options, std::vector<std::string> words) {
  fabric::FabricPlan plan = options.plan();
  if (!options.seed_given()) words.insert(words.end(), {"--seed", std::to_string(plan.flow.job.seed)});
  std::optional<fabric::LaunchedRank> rank;
  if (options.names_hosts()) {
    plan.hosts = options.host_specs();
  } else if (Launch::detected()) {
    rank.emplace(plan.job_port, plan.flow.connect.timeout);
    if (!rank->coordinates()) {
      rank->serve();
      return kExitPassed;  // So that the job's status is the coordinator's.
    }
    plan.hosts = rank->host_specs();
  } else {
    throw Error(Fault::kMisuse, "there are no hosts",
                "give --hosts or --hostfile, or start it with `srun --mpi=pmix` or `mpirun`");
  }
  check_host_count(plan);
  OutputFile file(options.output.path);
  const char* launch = rank ? "pmix" : options.uses_ssh() ? "ssh" : "hosts";
  return FabricPresenter(plan, options.output.chosen(), file, shell_words(words), launch).run();
}

}  // namespace

Command fabric_command() {
  const auto options = std::make_shared<FabricOptions>();
  return {"fabric", "Test every pair of hosts, and name the bad ones", options->groups(),
          [options](const std::vector<std::string>& words) { return run_fabric_command(*options, words); }};
}

}  // namespace uctool
