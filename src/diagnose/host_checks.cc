#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "diagnose/checks.h"
#include "diagnose/process.h"

namespace uctool {
namespace {

/// A PCI function that is an InfiniBand adapter by its class, or a network card of Mellanox's.
std::optional<std::string> rdma_card(const Sysfs& sys) {
  for (const std::string& address : sys.list("bus/pci/devices")) {
    const Sysfs function = sys.at("bus/pci/devices/" + address);
    const uint64_t kind = function.number("class").value_or(0) >> 8;
    if (kind == 0x0207 || kind == 0x0c06 || (kind >> 8 == 0x02 && function.number("vendor") == 0x15b3U))
      return address;
  }
  return std::nullopt;
}

/// The kernel heeds CAP_IPC_LOCK only in the first user namespace, which has a fixed inode number.
bool may_lock_any_amount() {
  constexpr ino_t kFirstUserNamespace = 0xeffffffd;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  struct stat user {};
  return syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & 1U << CAP_IPC_LOCK) != 0 &&
         (stat("/proc/self/ns/user", &user) != 0 || user.st_ino == kFirstUserNamespace);
}

}  // namespace

void check_devices(const HostView& host, Findings& out) {
  std::vector<std::string_view> names;
  names.reserve(host.devices.size());
  for (const DeviceView& device : host.devices) names.push_back(device.name);
  if (!names.empty()) {
    out.push_back({"devices", Verdict::kOk, fmt::format("{}", fmt::join(names, ", "))});
  } else if (const std::optional<std::string> card = rdma_card(host.sys)) {
    out.push_back({"devices", Verdict::kFail,
                   fmt::format("there is no RDMA device, though the PCI card {} looks like one", *card),
                   "its RDMA driver is not loaded, or this container was not given the device: try `modprobe "
                   "mlx5_ib` or the card's own driver, and read `dmesg`"});
  } else {
    out.push_back({"devices", Verdict::kFail, "there is no RDMA device",
                   "only --tl self, shm and tcp can run; for a software device on a network interface, run "
                   "`modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0`"});
  }
}

void check_memlock(const HostView& host, Findings& out) {
  constexpr rlim_t kEnoughForMostRuns = 64 << 20;
  rlimit limit{};
  if (!host.sys.is_live() || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) {
    out.push_back({"memlock", Verdict::kUnknown, "the limit on locked memory is not in sysfs"});
  } else if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount()) {
    out.push_back({"memlock", Verdict::kOk, "locked memory is unlimited"});
  } else {
    out.push_back(
        {"memlock", limit.rlim_cur < kEnoughForMostRuns ? Verdict::kFail : Verdict::kWarn,
         fmt::format("locked memory is limited to {} bytes", limit.rlim_cur),
         "every registered buffer and queue counts against it; run `ulimit -l unlimited`, which may need "
         "`* - memlock unlimited` in /etc/security/limits.conf, LimitMEMLOCK=infinity for a service, or "
         "`--ulimit memlock=-1` for a container"});
  }
}

void check_cpu(const HostView& host, Findings& out) {
  const auto governor = host.sys.text("devices/system/cpu/cpu0/cpufreq/scaling_governor");
  if (!governor) {
    out.push_back({"cpu_governor", Verdict::kUnknown, "the CPU's frequency governor cannot be read"});
  } else if (governor == "performance") {
    out.push_back({"cpu_governor", Verdict::kOk, "the CPU's frequency governor is performance"});
  } else {
    out.push_back({"cpu_governor", Verdict::kNote, "the CPU's frequency governor is " + *governor,
                   "timings stay right, but latency may be higher; `cpupower frequency-set -g performance`"});
  }
  for (const Sysfs& cgroup : own_cgroups(host.sys)) {
    const std::string limit = cgroup.text("cpu.max").value_or("");  // "50000 100000", or "max 100000"
    const std::optional<uint64_t> quota = leading_number(limit);
    const std::optional<uint64_t> period = leading_number(limit.substr(limit.find(' ') + 1));
    if (!quota || !period || *quota >= *period * 2) continue;
    out.push_back({"cpu_quota", Verdict::kNote,
                   fmt::format("this cgroup may use {:.2g} CPUs",
                               static_cast<double>(*quota) / static_cast<double>(*period)),
                   "a polling end that is throttled shows as stalls; raise " + cgroup.path() + "/cpu.max"});
  }
}

}  // namespace uctool
