#include "cli/manual/spelling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/units.h"

namespace uctool {

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

std::vector<std::string> spellings(const Option& option) { return split_list(option.names); }

std::string long_name(const Option& option) { return spellings(option).back(); }

std::string heading_of(const Option& option) {
  if (is_positional(option)) return option.names + (option.repeats ? "..." : "");
  return fmt::format("{}{}{}", fmt::join(spellings(option), ", "), option.value.empty() ? "" : " ",
                     option.value);
}

std::string synopsis(const Command& command) {
  std::string line = "uctool " + command.name;
  for (const Option* option : options_of(command)) {
    if (!is_positional(*option)) continue;
    line += option->repeats ? " " + heading_of(*option) : " [" + heading_of(*option) + "]";
  }
  return line + " [options]";
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

const Option* find_option(const Command& command, std::string_view spelling) {
  for (const Option* option : options_of(command)) {
    const std::vector<std::string> names = spellings(*option);
    if (!is_positional(*option) && std::find(names.begin(), names.end(), spelling) != names.end())
      return option;
  }
  return nullptr;
}

const Command* find_command(const std::vector<Command>& commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  return found != commands.end() ? &*found : nullptr;
}

}  // namespace uctool
