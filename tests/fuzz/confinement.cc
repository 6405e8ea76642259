// Stands in for transport/transports.cc and session/cpu.cc, so that a fuzzed node reaches nothing outside
// its process, starts no other, maps little memory, and is never pinned.
#include <sys/mman.h>

#include "session/cpu.h"
#include "transport/registry.h"
#include "transport/self/self.h"

namespace uctool {

const std::vector<TransportInfo>& transports() {
  static const std::vector<TransportInfo> only = {kSelfTransport};
  return only;
}

std::vector<int> pick_cpus(size_t count, const std::string& /*device*/, const std::vector<int>& /*taken*/) {
  return std::vector<int>(count);
}

void pin_thread(int /*cpu*/) {}
bool try_to_pin_thread(int /*cpu*/) noexcept { return false; }
void unpin_thread() {}

/// The linker sends the product's calls of mmap here.
extern "C" void* __wrap_mmap(void* at, size_t length, int protection, int flags, int fd,
                             off_t offset) {  // NOLINT
  constexpr size_t kMost = 2 << 20;
  if (length <= kMost) return mmap64(at, length, protection, flags, fd, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}

/// So a flow of `fabric` goes only as far as its plan, and connects to nothing.
extern "C" pid_t __wrap_fork() {  // NOLINT
  errno = EAGAIN;
  return -1;
}

}  // namespace uctool
