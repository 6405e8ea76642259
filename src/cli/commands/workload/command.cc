#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/commands/workload/options.h"
#include "cli/output/context.h"
#include "cli/output/progress_bar.h"
#include "diagnose/host_view.h"
#include "results/columns.h"
#include "transport/verbs/device/settings.h"

namespace uctool {
namespace {

/// Shows a run as it goes: rows to the sink, and all else to stderr.
class Presenter {
 public:
  Presenter(const Plan& plan, Sink& sink, std::string replay)
      : plan_(plan), sink_(sink), replay_(std::move(replay)) {}

  RunHooks hooks() {
    RunHooks hooks{[this](const ThreadGroup& group) { started(group); },
                   [this](const Result& result, const std::string& shortfall) { row(result, shortfall); },
                   [this](const std::array<Counters, 2>& totals) { counted(totals); },
                   nullptr,
                   [this](const RunTrace& trace) { traced(trace); },
                   [this](Duration whole_run) {
                     const std::lock_guard lock(terminal_);
                     bar_.clear();
                     forecast_.offer(whole_run);
                   }};
    if (ProgressBar::available()) {
      hooks.progress = [this](uint64_t size, const Progress& progress) {
        const std::lock_guard lock(terminal_);
        bar_.draw(plan_.test + " " + format_size(size), progress);
      };
    }
    return hooks;
  }
  bool slow() const { return slow_; }
  /// Adds the counters that changed to JSON's context. Call it before the sink ends.
  void finish() { sink_.annotate({{"counter_changes", changes_}}); }

  /// Puts the likely cause, if one can be found, in place of the error's remedy.
  void explain(Error& error) {
    const Diagnosis diagnosis = diagnose_failure(
        plan_.connect, error, trace_, [] { say("the run failed; probing the path for the cause"); });
    for (const Clue& clue : diagnosis.others) {
      // The failed row has shown this end's counters.
      if (clue.finding.check != "counters" || clue.where != kThisHost) say("note: " + clue.text());
    }
    if (diagnosis.cause) error.remedy = "likely cause: " + diagnosis.cause->text();
    sink_.annotate({{"diagnosis", describe_diagnosis(diagnosis)}});
  }

 private:
  void started(const ThreadGroup& group) {
    for (const std::string& note : group.notes()) say("note: " + note);
    sink_.begin(run_heading(plan_, group), run_context(plan_, group, replay_));
  }

  void counted(const std::array<Counters, 2>& totals) {
    sink_.annotate({{"counters", {{"local", totals[0]}, {"remote", totals[1]}}}});
  }

  void traced(const RunTrace& trace) {
    trace_ = trace;
    sink_.annotate(trace_context(trace));
  }

  void explain_row(const Result& result, const std::string& label) {
    add_counter_changes(result, changes_);
    // A fast sender always meets some congestion, so it is noted only where it limits the rate.
    const bool congested = result.limit && result.limit->name == "congestion";
    // Link flaps and damaged packets are already given as the reason why the row is unstable.
    const Trouble worst = result.worst_trouble().value_or(Trouble::kCongestion);
    const bool told = result.verdict == Verdict::kUnstable && worst <= Trouble::kBadSignal;
    if (!told && (congested || worst != Trouble::kCongestion))
      say(fmt::format("note: {}: {}", label, result.changes_text()));
    if (result.limit && !result.limit->text.empty() &&
        std::exchange(limit_, result.limit->name) != result.limit->name) {
      say(fmt::format("note: {}: {:.0f}% of the link's rate: {}", label, 100 * result.link_share.value_or(0),
                      result.limit->text));
    }
  }

  void row(const Result& result, const std::string& shortfall) {
    const std::lock_guard lock(terminal_);
    bar_.clear();
    sink_.row(result_values(result), /*failure=*/result.verdict == Verdict::kError);
    const std::string label = result.op + (result.size ? " of size " + format_size(*result.size) : "") +
                              (result.interval ? fmt::format(", interval {}", *result.interval) : "");
    if (!result.interval) explain_row(result, label);
    if (result.shared)
      say(fmt::format("note: {}: another client of {} was sharing the device", label, result.peer));
    if (plan_.connect.route.settings.has(kRegMethods) && !result.reg_method.empty() &&
        std::exchange(reg_method_, result.reg_method) != result.reg_method) {
      say("note: memory was registered by " + reg_method_);
    }
    if (!shortfall.empty()) say(label + ": " + shortfall);
    slow_ |= !shortfall.empty();
  }

  const Plan& plan_;
  Sink& sink_;
  std::string replay_;
  std::mutex terminal_;
  ProgressBar bar_;
  Forecast forecast_;
  std::string reg_method_;
  std::string limit_;
  std::optional<RunTrace> trace_;
  nlohmann::ordered_json changes_ = nlohmann::ordered_json::array();
  bool slow_ = false;
};

ExitStatus run_workload(const WorkloadOptions& options, std::vector<std::string> words) {
  const Plan plan = options.plan();
  if (!options.seed_given())
    words.insert(std::ranges::find(words, "--"), {"--seed", std::to_string(plan.job.seed)});
  const std::string replay = shell_words(words);

  const bool may_have_link = plan.connect.route.needs_rdma_facts() && has_rdma_device();
  const bool uses_gpu = plan.connect.memory[0].on_gpu() || plan.connect.memory[1].on_gpu();
  OutputFile file(options.output().path);
  const auto sink = make_sink(options.output().chosen(),
                              result_columns(plan.job.latency, plan.job.bandwidth, plan.interval.has_value(),
                                             may_have_link, uses_gpu),
                              file);
  Presenter presenter(plan, *sink, replay);
  fill_sink(*sink, file, [&] {
    try {
      run_plan(plan, presenter.hooks());
      presenter.finish();
    } catch (Error& error) {
      if (error.fault == Fault::kCorrupt) error.remedy = "replay it with: " + replay;
      presenter.explain(error);
      presenter.finish();
      throw;
    }
  });
  return presenter.slow() ? kExitSlow : kExitPassed;
}

}  // namespace

std::vector<Command> workload_commands() {
  constexpr std::pair<const char*, const char*> kWorkloads[] = {
      {"put", "Measure and check remote writes"},
      {"get", "Measure and check remote reads"},
      {"am", "Measure and check active messages"},
      {"atomic", "Measure and check remote atomics"},
      {"mix", "Run a random stream of every operation, checking every result"},
      {"memheap", "Work through a remote heap slot by slot, then compare all of it"}};
  std::vector<Command> commands;
  for (const auto& [name, summary] : kWorkloads) {
    const auto options = std::make_shared<WorkloadOptions>(name);
    commands.push_back({name, summary, options->groups(), [options](const std::vector<std::string>& words) {
                          return run_workload(*options, words);
                        }});
  }
  return commands;
}

}  // namespace uctool
