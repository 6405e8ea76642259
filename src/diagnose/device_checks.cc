#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "diagnose/checks.h"
#include "diagnose/process.h"

namespace uctool {
namespace {

/// "uverbs0", if the kernel offers the device to programs.
std::optional<std::string> verbs_node(const HostView& host, const DeviceView& device) {
  const Sysfs nodes = host.sys.at("class/infiniband_verbs");
  for (const std::string& node : nodes.list(".")) {
    if (nodes.at(node).text("ibdev") == device.name) return node;
  }
  return std::nullopt;
}

Finding why_unusable(const HostView& host, const DeviceView& device) {
  const std::optional<std::string> node = verbs_node(host, device);
  if (!node) {
    return {"access", Verdict::kFail,
            "the kernel does not offer the device to programs: it has no uverbs entry",
            "run `modprobe ib_uverbs`"};
  }
  const std::string path = "/dev/infiniband/" + *node;
  if (access(path.c_str(), F_OK) != 0) {
    return {"access", Verdict::kFail, path + " is missing",
            "no program can open the device; give a container `--device /dev/infiniband`, or run `udevadm "
            "trigger`"};
  }
  if (access(path.c_str(), R_OK | W_OK) != 0) {
    return {"access", Verdict::kFail, "this user may not open " + path,
            "rdma-core's udev rules allow everyone; run `chmod 666 " + path + "`"};
  }
  for (const std::string& line : host.verbs.unusable) {
    if (line.starts_with(device.name + " (ibv_"))
      return {"access", Verdict::kFail, "it cannot be opened: " + line,
              "read `dmesg` for the driver's reason"};
  }
  return {"access", Verdict::kFail, "the kernel has the device, but libibverbs has no provider for it",
          "run `apt install ibverbs-providers` or `dnf install libibverbs`"};
}

std::string line_for(const std::string& text, const std::string& device) {
  const size_t start = ("\n" + text).find("\n" + device + " ");
  return start == std::string::npos ? "" : text.substr(start, text.find('\n', start) - start);
}

Finding compare_firmware(const HostView& host, const DeviceView& device) {
  const std::optional<std::string> firmware = device.dir.text("fw_ver");
  if (!firmware) return {"firmware", Verdict::kUnknown, "the firmware version cannot be read"};
  size_t same = 0;
  size_t alike = 0;
  std::set<std::string> others;
  for (const DeviceView& other : host.devices) {
    const auto version =
        !device.board.empty() && other.board == device.board ? other.dir.text("fw_ver") : std::nullopt;
    if (!version) continue;
    ++alike;
    if (version == firmware) {
      ++same;
    } else {
      others.insert(*version);
    }
  }
  if (others.empty() || 2 * same > alike) return {"firmware", Verdict::kOk, "firmware " + *firmware};
  return {
      "firmware", Verdict::kWarn,
      fmt::format("firmware {}, while other {} boards here run {}", *firmware, device.board,
                  fmt::join(others, " and ")),
      "like boards behave alike only on one version; update them together, on mlx5 with `mlxfwmanager -u`"};
}

}  // namespace

void check_access(const DeviceSubject& subject, Findings& out) {
  const HostView& host = subject.host;
  const DeviceView& device = subject.device;
  if (device.ports.empty()) out.push_back({"state", Verdict::kUnknown, "its ports cannot be read"});
  if (!host.sys.is_live()) {
    const bool absent = host.sys.has("class/infiniband_verbs") && !verbs_node(host, device);
    out.push_back(absent
                      ? why_unusable(host, device)
                      : Finding{"access", Verdict::kUnknown, "a saved tree does not show whether it opens"});
    return;
  }
  const bool opens = std::ranges::count(host.verbs.ports, device.name, &PortFacts::device) != 0;
  out.push_back(opens ? Finding{"access", Verdict::kOk, "libibverbs opens it"} : why_unusable(host, device));
  if (device.iwarp && access("/dev/infiniband/rdma_cm", R_OK | W_OK) != 0) {
    out.push_back({"access", Verdict::kFail, "/dev/infiniband/rdma_cm cannot be opened",
                   "iWARP connects only through it; run `modprobe rdma_ucm`"});
  }
}

void check_cgroup(const DeviceSubject& subject, Findings& out) {
  for (const Sysfs& cgroup : own_cgroups(subject.host.sys)) {
    const std::string limits = line_for(cgroup.text("rdma.max").value_or(""), subject.device.name);
    const std::string used = line_for(cgroup.text("rdma.current").value_or(""), subject.device.name);
    for (const char* resource : {"hca_handle", "hca_object"}) {
      const std::optional<uint64_t> limit = number_after(limits, resource);
      if (!limit) continue;
      const uint64_t taken = number_after(used, resource).value_or(0);
      out.push_back(
          {"cgroup", taken >= *limit ? Verdict::kFail : Verdict::kNote,
           fmt::format("this cgroup uses {} of the {} {}s that it may", taken, *limit, resource),
           "past that, opening the device or making a queue fails; raise " + cgroup.path() + "/rdma.max"});
    }
  }
}

void check_identity(const DeviceSubject& subject, Findings& out) {
  const DeviceView& device = subject.device;
  if (device.software) {
    out.push_back(
        {"software", Verdict::kNote, "it is a software device", "its speed is the CPU's, not the network's"});
    return;
  }
  out.push_back(compare_firmware(subject.host, device));
  if (device.dir.text("node_guid") == "0000:0000:0000:0000") {
    out.push_back(
        {"guid", Verdict::kWarn, "its node GUID is zero",
         "rdma_cm cannot use such a virtual function; on its host run `ip link set PF vf N node_guid GUID`, "
         "or on Ethernet give it a MAC address, and bind its driver again"});
  }
}

}  // namespace uctool
