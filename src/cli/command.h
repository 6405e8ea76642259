#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

// The command line. Each file or folder in commands/ returns a Command, and main.cc lists them all. main.cc
// calls Option::take for each option that was typed, and then Command::run, which makes a plan of the
// options, hands it to the library that does the work, and writes the rows to a Sink. An Error that escapes
// becomes a message and an ExitStatus. manual/ makes help and completion from the same Commands.
namespace uctool {

using Text = const std::string&;

/// One option of a subcommand. `take` gets each value as typed, or "" for a flag; if it throws a
/// Fault::kMisuse, the option's name is put before the message.
struct Option {
  std::string names;  ///< "-s,--size", or one word for a positional argument.
  std::string value;  ///< What help calls its value; empty for a flag.
  std::string help;
  std::function<void(Text)> take;
  bool repeats = false;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

enum ExitStatus : int {
  kExitPassed = 0,
  kExitWrong = 1,
  kExitMisuse = 2,
  kExitCannotStart = 3,
  kExitBroke = 4,
  kExitSlow = 5
};

/// A subcommand as data. Only main.cc sees the parser that is built from these.
struct Command {
  std::string name;
  std::string summary;  ///< Empty hides it from help.
  std::vector<OptionGroup> groups;
  /// Gets the whole command line. It owns whatever the options write to.
  std::function<ExitStatus(const std::vector<std::string>& words)> run;
};

/// put, get, am, atomic, mix and memheap.
std::vector<Command> workload_commands();
Command serve_command();
/// The far end of a local run, on standard input and output.
Command respond_command();
Command info_command();
Command doctor_command();
Command reg_command();
Command report_command();
Command test_command();
Command fabric_command();

}  // namespace uctool
