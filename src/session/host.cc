#include "session/host.h"

#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace uctool {

HostFacts read_host_facts(bool with_rdma) {
  utsname system{};
  uname(&system);
  HostFacts facts;
  facts.hostname = system.nodename;
  facts.kernel = std::string(system.release) + " " + system.machine;
  facts.version = version();
  std::ifstream("/proc/sys/kernel/random/boot_id") >> facts.boot_id;
  // Without it, this host would pass for another.
  if (facts.boot_id.empty() && errno == EMFILE) throw call_failed("reading the boot id");
  std::error_code unknown;
  facts.network = std::filesystem::read_symlink("/proc/self/ns/net", unknown);
  if (with_rdma) facts.rdma = read_rdma_facts();
  return facts;
}

}  // namespace uctool
