#pragma once

#include <deque>
#include <string>

namespace uctool {

/// Text on its way to a descriptor whose reader may stop reading. A run must not wait for that reader, since
/// its peers would take the silence for a failure.
class WriteQueue {
 public:
  void push(std::string text) { texts_.push_back(std::move(text)); }
  /// Writes what the descriptor takes without waiting. Returns errno, or 0.
  int write_ready(int fd) { return write(fd, /*wait=*/false); }
  /// Writes it all. After a signal it gives up, with EINTR, on a reader that takes nothing for two seconds.
  int drain(int fd) { return write(fd, /*wait=*/true); }

 private:
  int write(int fd, bool wait);

  std::deque<std::string> texts_;
  size_t written_ = 0;  ///< Bytes of the first text that are already written.
};

}  // namespace uctool
