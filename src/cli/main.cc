#include <fmt/core.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/manual/completion.h"
#include "cli/manual/description.h"
#include "cli/manual/help.h"
#include "cli/manual/mistakes.h"
#include "cli/manual/spelling.h"
#include "results/output_file.h"

namespace uctool {
namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands = workload_commands();
  commands.insert(commands.end(), {test_command(), reg_command(), serve_command(), info_command(),
                                   doctor_command(), fabric_command(), report_command(), respond_command()});
  return commands;
}

void add_option(CLI::App& parser, const Command& command, const Option& option) {
  const auto take = [&command, &option](Text text) {
    // CLI11 takes the next word, even if that is an option.
    if (!is_positional(option) && find_option(command, text) != nullptr) throw missing_value(command, option);
    try {
      option.take(text);
    } catch (const Error& error) {
      throw Error(error.fault, long_name(option) + ": " + error.what(), error.remedy);
    }
  };
  if (option.value.empty() && !is_positional(option)) {
    parser.add_flag_callback(option.names, [take] { take(""); });
    return;
  }
  CLI::Option* added = parser.add_option(option.names, [take](const CLI::results_t& values) {
    std::for_each(values.begin(), values.end(), take);
    return true;
  });
  added->type_name(option.value);
  if (!is_positional(option)) {
    // A later value replaces an earlier one, so that options can be added to a command that is replayed.
    added->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                              : CLI::MultiOptionPolicy::TakeLast);
  } else if (option.repeats) {
    added->expected(1, -1)->allow_extra_args();
  }
}

ExitStatus print(const std::string& text) {
  OutputFile("").write(text);
  return kExitPassed;
}

ExitStatus run_command(const Command& command, const std::vector<std::string>& words) {
  CLI::App parser;
  parser.set_help_all_flag("--help-all");
  parser.allow_extras();
  for (const Option* option : options_of(command)) add_option(parser, command, *option);
  try {
    parser.parse(std::vector(words.rbegin(), words.rend() - 2));  // CLI11 takes them from the back.
  } catch (const CLI::CallForHelp&) {
    return print(short_help(command));
  } catch (const CLI::CallForAllHelp&) {
    return print(full_help(command));
  } catch (const CLI::ParseError& error) {
    const Option* last = find_option(command, words.back());
    if (last != nullptr && !last->value.empty()) throw missing_value(command, *last);
    throw Error(Fault::kMisuse, error.what(), see_help(command));
  }
  for (const std::string& word : parser.remaining()) {
    if (word != "--") throw unexpected_word(command, word);
  }
  return command.run(words);
}

ExitStatus run(const std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  if (words.size() < 2) {
    write_stderr(overview(commands));
    return kExitMisuse;
  }
  const std::string& first = words[1];
  if (first == "--version" || first == "-V") return print(fmt::format("uctool {}\n", version()));
  if (first == "complete") return print(complete(commands, std::span(words).subspan(2)));
  if (first == "describe") return print(describe_commands(commands));
  const bool help = first == "--help" || first == "--help-all" || first == "-h" || first == "help";
  if (help && words.size() == 2) return print(overview(commands));
  const std::string& name = words[help ? 2 : 1];
  const Command* command = find_command(commands, name);
  if (command == nullptr) throw unknown_command(commands, name);
  return help ? print(full_help(*command)) : run_command(*command, words);
}

int report(const Error& error) {
  if (error.code != EPIPE) {  // A reader that closed the pipe, such as `head`, needs no message.
    say(error.account(/*with_stage=*/error.fault != Fault::kMisuse && error.fault != Fault::kCannotStart));
    if (!error.remedy.empty()) say(error.remedy);
  }
  switch (error.fault) {
    case Fault::kCorrupt: return kExitWrong;
    case Fault::kMisuse: return kExitMisuse;
    case Fault::kCannotStart: return kExitCannotStart;
    case Fault::kInterrupted: return 128 + interrupt_signal();
    case Fault::kBroke: break;
  }
  return kExitBroke;
}

/// The handler for std::terminate: memory can also run out in noexcept code, or while an error is reported.
[[noreturn]] void exit_if_out_of_memory() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    std::fputs("uctool: out of memory; free some, or raise its limit (`ulimit -v`)\n", stderr);
    std::_Exit(kExitCannotStart);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "uctool: internal error: %s\n", error.what());
  }
  std::abort();
}

}  // namespace
}  // namespace uctool

int main(int argc, char** argv) {
  uctool::catch_interrupts();
  std::set_terminate(uctool::exit_if_out_of_memory);
  // A run may have thousands of sockets, and nothing here uses select().
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  int status = 0;
  try {
    status = uctool::run({argv, argv + argc});
  } catch (const std::exception&) {
    status = uctool::report(uctool::current_error());
  }
  uctool::drain_stderr();
  return status;
}
