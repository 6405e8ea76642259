#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uctool {

/// Replaces whatever a terminal might act on, so that text from a user or a peer stays text.
std::string printable(std::string_view text);

/// A command line that a POSIX shell splits into exactly these words.
std::string shell_words(const std::vector<std::string>& words);

/// "1 check" or "2 checks".
std::string count_of(size_t count, std::string_view noun);

/// Writes "uctool: `line`" to stderr.
void say(std::string_view line);

/// Whether that descriptor is a terminal, and NO_COLOR is not set.
bool wants_colour(int fd);

}  // namespace uctool
