// Stands in for transport/registry.cc and session/cpu.cc, so that a fuzzed station reaches nothing outside
// its process, starts no other, maps little memory, and is never pinned.
#include <sys/mman.h>

#include "session/cpu.h"
#include "transport/registry.h"
#include "transport/self/self.h"

namespace uctool {
namespace {

constexpr TransportInfo kSelf{"self", TransportInfo::Needs::kOneProcess, "", open_self};

}  // namespace

std::span<const TransportInfo> transports() { return {&kSelf, 1}; }

const TransportInfo& find_transport(std::string_view name) {
  if (name != kSelf.name) throw Error(Fault::kMisuse, "there is only self");
  return kSelf;
}

std::unique_ptr<Iface> open_iface(const IfaceConfig& config) {
  config.settings.check(find_transport(config.transport).name);
  return open_self(config);
}

std::vector<int> pick_cpus(size_t count, const std::string& /*device*/, const std::vector<int>& /*taken*/) {
  return std::vector<int>(count);
}

void pin_thread(int /*cpu*/) {}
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
