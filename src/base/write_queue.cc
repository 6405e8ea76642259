#include "base/write_queue.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/interrupt.h"

namespace uctool {

int WriteQueue::write(int fd, bool wait) {
  constexpr int kTimeoutMs = 2000;
  while (!texts_.empty()) {
    const bool stopping = interrupt_signal() != 0;
    pollfd ready{fd, POLLOUT, 0};
    const int count = poll(&ready, 1, wait ? kTimeoutMs : 0);
    if (count <= 0 && !wait) return 0;
    if (count == 0 && stopping) return EINTR;
    if (count <= 0) continue;
    const std::string& text = texts_.front();
    // A pipe that is ready has room for this much.
    const ssize_t done =
        ::write(fd, text.data() + written_, std::min<size_t>(text.size() - written_, PIPE_BUF));
    if (done < 0 && errno != EINTR && errno != EAGAIN) {
      const int code = errno;
      *this = {};
      return code;
    }
    written_ += static_cast<size_t>(std::max<ssize_t>(done, 0));
    if (written_ != text.size()) continue;
    texts_.pop_front();
    written_ = 0;
  }
  return 0;
}

}  // namespace uctool
