#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "session/rpc/byte_stream.h"

namespace uctool {

/// A process that a stream joins to this one. It is killed if the thread that started it ends.
class Child {
 public:
  /// The stream is its standard input and output. The program is looked up in PATH; no shell is involved.
  explicit Child(const std::vector<std::string>& command);
  /// A copy of this process, which exits with what `body` returns. Its end of the stream is the argument.
  explicit Child(const std::function<int(Fd)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Gives the process a moment to leave, and then kills it.
  ~Child();

  /// Call it once.
  std::unique_ptr<ByteStream> take_stream();

 private:
  pid_t pid_ = -1;
  Fd socket_;
};

/// The command that starts a far end on this host.
std::vector<std::string> responder_command();

}  // namespace uctool
