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

/// "45 s", "12 min" or "4.0 h".
std::string rough_time(double seconds);

/// Never blocks on a stalled reader: what stderr does not take is kept for drain_stderr().
void write_stderr(std::string text);
/// Writes "uctool: `line`" through write_stderr().
void say(std::string_view line);
void drain_stderr();

/// Whether that descriptor is a terminal, and NO_COLOR is not set.
bool wants_colour(int fd);

}  // namespace uctool
