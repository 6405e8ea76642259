#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace uctool::report {

/// A file or a pipe of UTF-8 text, read once, a piece at a time.
class Input {
 public:
  /// Throws a Fault::kMisuse if it cannot be read, or is plainly something else.
  explicit Input(const std::string& path);

  /// The current piece, followed by a null; empty at the end. The first has no byte order mark.
  std::string_view piece() const { return piece_; }
  void advance();

 private:
  Fd file_;
  std::vector<char> buffer_;
  std::string_view piece_;
};

}  // namespace uctool::report
