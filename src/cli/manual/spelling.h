#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

// How commands and options are typed.
namespace uctool {

bool is_positional(const Option& option);
/// "-s" and "--size".
std::vector<std::string> spellings(const Option& option);
/// "--size", or "HOST".
std::string long_name(const Option& option);
/// "-s, --size SIZES"
std::string heading_of(const Option& option);
/// "uctool put [HOST] [options]"
std::string synopsis(const Command& command);

/// The options of all of the command's groups.
std::vector<const Option*> options_of(const Command& command);
/// Each is null if there is no such name.
const Option* find_option(const Command& command, std::string_view spelling);
const Command* find_command(const std::vector<Command>& commands, std::string_view name);

}  // namespace uctool
