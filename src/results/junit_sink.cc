#include "results/junit_sink.h"

#include <fmt/core.h>

#include <algorithm>

namespace uctool {
namespace {

/// XML cannot hold control characters, and a peer's text need not be UTF-8, so only ASCII passes as it is.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte >= 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      safe += fmt::format("&#{};", byte);
    } else {
      safe += c;
    }
  }
  return safe;
}

class JunitSink final : public Sink {
 public:
  using Sink::Sink;

  void write_row(const std::vector<Value>& values) override {
    const auto cell = [&](std::string_view key) -> const Value& {
      const auto column = std::ranges::find(columns_, key, &Column::key);
      return values.at(static_cast<size_t>(column - columns_.begin()));
    };
    const std::string status = plain_text(cell(name(field::kStatus)));
    const std::string_view outcome = status == "pass" ? "" : status == "skip" ? "skipped" : "failure";
    add({plain_text(cell(name(field::kTl))), plain_text(cell(name(field::kScenario))), outcome,
         plain_text(cell(name(field::kReason))), std::get<double>(cell(name(field::kSeconds)))});
  }

  void end(const Error* error) override {
    if (error != nullptr) add({"uctool", "run", "error", error->what(), 0});
    std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"uctool\">\n";
    for (const std::vector<Case>& suite : suites_) text += suite_text(suite);
    file_.write(text + "</testsuites>\n");
  }

 private:
  struct Case {
    std::string suite;
    std::string name;
    std::string_view outcome;  ///< The name of an element; empty for a pass.
    std::string message;
    double seconds;
  };

  void write_start(const std::vector<std::string>& /*heading*/,
                   const nlohmann::ordered_json& /*context*/) override {}

  void add(Case test) {
    if (suites_.empty() || suites_.back().front().suite != test.suite) suites_.emplace_back();
    suites_.back().push_back(std::move(test));
  }

  static std::string suite_text(const std::vector<Case>& suite) {
    std::string cases;
    double seconds = 0;
    for (const Case& test : suite) {
      seconds += test.seconds;
      cases += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")", escaped(test.suite),
                           escaped(test.name), test.seconds);
      cases += test.outcome.empty() ? "/>\n"
                                    : fmt::format(">\n      <{} message=\"{}\"/>\n    </testcase>\n",
                                                  test.outcome, escaped(test.message));
    }
    const auto count = [&](std::string_view outcome) {
      return std::ranges::count(suite, outcome, &Case::outcome);
    };
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{:.3f}\">\n"
        "{}  </testsuite>\n",
        escaped(suite.front().suite), suite.size(), count("failure"), count("error"), count("skipped"),
        seconds, cases);
  }

  std::vector<std::vector<Case>> suites_;
};

}  // namespace

std::unique_ptr<Sink> make_junit_sink(std::vector<Column> columns, OutputFile& file) {
  return std::make_unique<JunitSink>(std::move(columns), file);
}

}  // namespace uctool
