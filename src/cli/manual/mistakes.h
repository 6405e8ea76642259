#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "cli/command.h"

// Errors for command lines that uctool cannot read, with what was probably meant.
namespace uctool {

Error unknown_command(const std::vector<Command>& commands, const std::string& typed);
/// `typed` is an option that the command lacks, or an argument too many.
Error unexpected_word(const Command& command, const std::string& typed);
Error missing_value(const Command& command, const Option& option);
/// "see `uctool put --help`"
std::string see_help(const Command& command);

}  // namespace uctool
