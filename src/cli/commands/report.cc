#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "report/compare/baseline.h"
#include "report/html/sections.h"
#include "results/output_file.h"

namespace uctool {
namespace {

namespace fs = std::filesystem;

constexpr double kUsualTolerance = 0.05;
constexpr size_t kFindingsSaid = 10;

double parse_tolerance(Text text) {
  const Quantity share = parse_quantity(text);
  misuse_if((share.unit != "%" && (!share.unit.empty() || share.value != 0)) || share.value >= 100,
            fmt::format("'{}' is not a percentage below 100, such as 5%", text));
  return static_cast<double>(share.value) / 100;
}

/// Puts the page in the place of an earlier file only once all of it is written.
void replace_file(const fs::path& path, std::string_view page) {
  const fs::path target = fs::canonical(path);
  const fs::path draft = target.parent_path() / fmt::format(".uctool-report-{}", getpid());
  try {
    OutputFile file(draft);
    fs::permissions(draft, fs::status(target).permissions());
    file.write(page);
    fs::rename(draft, target);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

void say_comparison(const report::Comparison& comparison) {
  size_t said = 0;
  for (const auto& [score, finding] : comparison.findings.items()) {
    if (finding.outcome >= report::Change::kWorse && said++ < kFindingsSaid) say(finding.sentence());
  }
  say(fmt::format("{}: {}", comparison.regressed() ? "short of the baseline" : "no regression",
                  comparison.summary()));
}

class ReportCommand {
 public:
  OptionGroup group() {
    return {"Report",
            {{"FILE", "", "CSV or JSON results; several are overlaid",
              [this](Text text) { paths_.push_back(text); }, true},
             {"-o,--output", "FILE", "Write the page here (default: standard output)",
              [this](Text text) { output_ = text; }},
             {"--baseline", "FILE", "Compare like rows with these results, and exit with 5 on a regression",
              [this](Text text) { baseline_ = text; }},
             {"--tolerance", "PERCENT", "How much worse than the baseline a figure may be (default 5%)",
              [this](Text text) { tolerance_ = parse_tolerance(text); }}}};
  }

  ExitStatus run() const {
    const bool to_terminal = output_.empty() && isatty(STDOUT_FILENO) == 1;
    if (paths_.empty())
      throw Error(Fault::kMisuse, "report needs a FILE of results", "see `uctool report --help`");
    if (tolerance_ && !baseline_) throw Error(Fault::kMisuse, "--tolerance needs --baseline");
    if (to_terminal && !baseline_) throw Error(Fault::kMisuse, "the page needs a file", "add -o report.html");
    OutputFile file(output_);
    protect_results(file);
    const report::Report report = load();
    if (!to_terminal) write(file, report::page(report));
    if (!report.comparison) return kExitPassed;
    say_comparison(*report.comparison);
    return report.comparison->regressed() ? kExitSlow : kExitPassed;
  }

 private:
  std::vector<std::string> inputs() const {
    std::vector<std::string> all = paths_;
    if (baseline_) all.push_back(*baseline_);
    return all;
  }

  void protect_results(const OutputFile& file) const {
    struct stat written {};
    check_system(fstat(file.fd(), &written), "looking at the output");
    for (const std::string& path : inputs()) {
      struct stat read {};
      if (S_ISREG(written.st_mode) && stat(path.c_str(), &read) == 0 && read.st_dev == written.st_dev &&
          read.st_ino == written.st_ino) {
        throw Error(Fault::kMisuse, fmt::format("the page would overwrite {}, which is an input", path));
      }
    }
    // `-o *.json` would make the first file of results the output.
    if (const std::string ending = lower_case(fs::path(output_).extension().string());
        ending == ".csv" || ending == ".json")
      throw Error(Fault::kMisuse, fmt::format("-o: the page is HTML, and {} is a name for results", output_));
  }

  report::Report load() const {
    report::Report report;
    std::map<std::string, size_t> uses;
    for (const std::string& path : inputs()) {
      const report::Run& run = report.runs.emplace_back(report::load_run(path));
      for (const std::string& warning : run.warnings) say(fmt::format("note: {}: {}", path, warning));
      ++uses[run.name];
    }
    for (report::Run& run : report.runs) {
      if (uses[run.name] > 1) run.name = run.path;
    }
    if (baseline_) {
      const report::Run& baseline = report.baseline.emplace(std::move(report.runs.back()));
      report.runs.pop_back();
      report.comparison = report::compare(report.runs, baseline, tolerance_.value_or(kUsualTolerance));
    }
    return report;
  }

  void write(OutputFile& file, std::string_view page) const {
    throw_if_interrupted();
    if (file.holds_earlier_file() && fs::is_regular_file(output_)) return replace_file(output_, page);
    file.write(page);
  }

  std::vector<std::string> paths_;
  std::string output_;
  std::optional<std::string> baseline_;
  std::optional<double> tolerance_;
};

}  // namespace

Command report_command() {
  const auto command = std::make_shared<ReportCommand>();
  return {"report",
          "Plot results as one HTML page, and compare them with a baseline",
          {command->group()},
          [command](const std::vector<std::string>& /*words*/) { return command->run(); }};
}

}  // namespace uctool
