#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/common_options.h"
#include "cli/manual/spelling.h"
#include "cli/output/context.h"
#include "conformance/suite.h"
#include "transport/registry.h"

namespace uctool {
namespace {

using namespace conformance;
using Words = std::vector<std::string>;

std::vector<Column> scenario_columns() {
  const auto show_seconds = [](const Value& value) { return fmt::format("{:.2f}", std::get<double>(value)); };
  // The table has the reason last, since it may be long.
  return {{name(field::kScenario), "scenario", -30},
          {name(field::kTl), "tl", -8},
          {name(field::kDevice), "device", -9},
          {name(field::kStatus), "status", -6},
          {"", "seconds", 7, show_seconds},
          {name(field::kReason), "reason", -1},
          {name(field::kSeconds), ""},
          {"time", ""}};
}

class TestCommand {
 public:
  TestCommand() { output_.offers_junit = true; }

  std::vector<OptionGroup> groups() {
    OptionGroup route = route_.group();
    // A scenario may have several far ends, and places them itself.
    std::erase_if(route.options, [](const Option& option) { return option.names == "--cpu"; });
    const OptionGroup scenarios{
        "Scenarios",
        {{"--list", "", "Name the scenarios, and run none", [this](Text) { list_ = true; }},
         {"--filter", "GLOB", "Only scenarios whose names match, such as 'fence*' or 'put_*,get_*'",
          [this](Text text) { filter_ = text; }},
         {"--quick", "", "Shorten the long scenarios, for slow links and guests",
          [this](Text) { quick_ = true; }},
         integer_option<uint64_t>("--seed", "Replays a run (default: random, and printed)", seed_, 0,
                                  UINT64_MAX)}};
    return {scenarios, recorded(route), recorded(peer_.group()), output_.group()};
  }

  ExitStatus run(const Words& words) {
    misuse_if(list_ && output_.chosen() == Format::kJunit, "--list has no JUnit form");
    OutputFile file(output_.path);
    if (list_) {
      const auto sink = make_sink(
          output_.chosen(),
          {{name(field::kScenario), "scenario", -30}, {name(field::kTl), "tl", -9}, {"proves", "proves", -1}},
          file);
      fill_sink(*sink, file, [&] { list(*sink); });
      return kExitPassed;
    }
    const SuitePlan plan{route_.plan(peer_), filter_, quick_, seed_.value_or(random_word() >> 32)};
    const auto sink = make_sink(output_.chosen(), scenario_columns(), file);
    fill_sink(*sink, file, [&] { test(plan, words, *sink); });
    return counts_[Verdict::kFail] != 0 ? kExitWrong : kExitPassed;
  }

 private:
  /// Has the group's options record what was typed, for replay(). That adds --tl and --set itself.
  OptionGroup recorded(OptionGroup group) {
    for (Option& option : group.options) {
      const std::string name = long_name(option);
      if (name == "--tl" || name == "--set") continue;
      option.take = [this, name, flag = option.value.empty(), take = option.take](Text text) {
        take(text);
        typed_.push_back(name.starts_with('-') ? name : text);
        if (!flag) typed_.push_back(text);
      };
    }
    return group;
  }

  std::string replay(const std::string& program, const SuitePlan& plan, const ScenarioResult& result) const {
    Words words = {program, "test"};
    words.insert(words.end(), typed_.begin(), typed_.end());
    words.insert(words.end(), {"--tl", std::string(result.target.route.transport->name)});
    for (const auto& [key, value] : result.target.settings.given)
      words.insert(words.end(), {"--set", fmt::format("{}={}", key, value)});
    if (plan.quick) words.emplace_back("--quick");
    words.insert(words.end(),
                 {"--filter", std::string(result.scenario.name), "--seed", std::to_string(plan.seed)});
    return shell_words(words);
  }

  void list(Sink& sink) const {
    const std::string& transport = route_.requested.transport;
    const auto chosen = choose_scenarios(filter_, transport.empty() ? nullptr : &find_transport(transport));
    if (chosen.empty()) throw no_scenario(filter_);
    sink.begin({}, nlohmann::ordered_json::object());
    for (const Scenario* scenario : chosen)
      sink.row({value_of(scenario->name), value_of(scenario->scope.name), value_of(scenario->proves)});
  }

  static void begin(Sink& sink, const SuitePlan& plan, const Suite& suite, const Words& words) {
    const auto& hosts = suite.targets().front().route.hosts;
    Words names;
    auto settings = nlohmann::ordered_json::object();
    for (const Target& target : suite.targets()) {
      names.emplace_back(target.route.transport->name);
      settings[names.back()] = target.route.transport->settings_in_force(target.settings);
    }
    for (const std::string& note : suite.notes()) say("note: " + note);
    sink.begin({fmt::format("test on {}: {} to {}, seed {}", fmt::join(names, ", "), hosts[0].hostname,
                            hosts[1].hostname, plan.seed)},
               {{"version", version()},
                {"command", shell_words(words)},
                {"seed", plan.seed},
                {"quick", plan.quick},
                {"local", describe_host(hosts[0])},
                {"remote", describe_host(hosts[1])},
                {"settings", settings},
                {"notes", suite.notes()}});
  }

  void test(const SuitePlan& plan, const Words& words, Sink& sink) {
    const Suite suite(plan);
    begin(sink, plan, suite, words);
    suite.run([&](const ScenarioResult& result) {
      const Route& route = result.target.route;
      ++counts_[result.verdict];
      sink.row({value_of(result.scenario.name), value_of(route.transport->name), value_of(route.device(0)),
                value_of(result.status()), result.seconds, value_of(result.reason), result.seconds,
                timestamp()});
      if (result.verdict != Verdict::kFail) return;
      say(fmt::format("{} failed on {}: {}", result.scenario.name, route.transport->name, result.reason));
      say("replay it with: " + replay(words[0], plan, result));
    });
    say(fmt::format("{} passed, {} failed, {} skipped; seed {}", counts_[Verdict::kPass],
                    counts_[Verdict::kFail], counts_[Verdict::kSkip], plan.seed));
    if (counts_[Verdict::kPass] + counts_[Verdict::kFail] == 0)
      throw Error(Fault::kCannotStart, "every scenario was skipped, so nothing was tested");
  }

  PeerOptions peer_;
  RouteOptions route_;
  FormatOptions output_;
  bool list_ = false;
  bool quick_ = false;
  std::string filter_ = "*";
  std::optional<uint64_t> seed_;
  Words typed_;
  std::map<Verdict, size_t> counts_;
};

}  // namespace

Command test_command() {
  const auto command = std::make_shared<TestCommand>();
  return {"test", "Run the conformance scenarios on every usable transport", command->groups(),
          [command](const Words& words) { return command->run(words); }};
}

}  // namespace uctool
