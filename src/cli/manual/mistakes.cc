#include "cli/manual/mistakes.h"

#include <fmt/core.h>

#include "base/spelling.h"
#include "cli/manual/spelling.h"

namespace uctool {
namespace {

/// What perftest calls something, and what uctool does.
struct Translation {
  std::string_view theirs;
  std::string_view ours;
};

constexpr Translation kCommands[] = {{"write", "put"}, {"read", "get"}, {"send", "am"}, {"atomic", "atomic"}};

constexpr Translation kOptions[] = {
    {"--iters", "--count"},
    {"--ib-dev", "--device"},
    {"-c", "--tl rc_verbs, ud_verbs or dc_mlx5"},
    {"--connection", "--tl rc_verbs, ud_verbs or dc_mlx5"},
    {"-A", "--op fadd or cswap"},
    {"--atomic_type", "--op fadd or cswap"},
    {"-I", "--set ib.max_inline=BYTES"},
    {"--inline_size", "--set ib.max_inline=BYTES"},
    {"-u", "--set ib.timeout=N"},
    {"--qp-timeout", "--set ib.timeout=N"},
    {"--odp", "--set reg.methods=odp"},
    {"--use_hugepages", "--mem huge"},
    {"--use_cuda", "--mem cuda"},
    {"--pkey_index", "--pkey KEY"},
    {"--out_json", "--json"},
    {"--run_infinitely", "--duration 24h --interval 1s"},
};

std::string translate_option(const Command& command, std::string_view name) {
  for (const auto& [theirs, ours] : kOptions) {
    if (theirs == name && find_option(command, ours.substr(0, ours.find(' '))) != nullptr)
      return fmt::format("for perftest's {}, use {}", theirs, ours);
  }
  return "";
}

}  // namespace

Error unknown_command(const std::vector<Command>& commands, const std::string& typed) {
  if (typed.starts_with('-'))
    return {Fault::kMisuse, fmt::format("give a command before '{}'", typed), "see `uctool --help`"};
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (!command.summary.empty()) names.push_back(command.name);
  }
  std::string guess = did_you_mean(typed, names);
  for (const auto& [theirs, ours] : kCommands) {
    if (typed == theirs || typed.starts_with(fmt::format("ib_{}_", theirs)))
      guess = fmt::format("did you mean {}?", ours);
  }
  return {Fault::kMisuse, fmt::format("there is no command '{}'", typed),
          guess.empty() ? "see `uctool --help`" : guess};
}

Error unexpected_word(const Command& command, const std::string& typed) {
  if (typed.size() < 2 || !typed.starts_with('-'))
    return {Fault::kMisuse, fmt::format("'{}' is one argument too many", typed), see_help(command)};
  const std::string name = typed.substr(0, typed.starts_with("--") ? typed.find('=') : 2);
  std::vector<std::string> names;
  for (const Option* option : options_of(command)) {
    if (!is_positional(*option)) names.push_back(long_name(*option));
  }
  std::string guess = translate_option(command, name);
  if (guess.empty()) guess = did_you_mean(name, names);
  return {Fault::kMisuse, fmt::format("{} has no option {}", command.name, name),
          guess.empty() ? see_help(command) : guess};
}

Error missing_value(const Command& command, const Option& option) {
  return {Fault::kMisuse, long_name(option) + " needs a value: " + option.value, see_help(command)};
}

std::string see_help(const Command& command) { return fmt::format("see `uctool {} --help`", command.name); }

}  // namespace uctool
