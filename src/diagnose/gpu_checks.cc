#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/bytes.h"
#include "diagnose/checks.h"
#include "diagnose/placement.h"

namespace uctool {
namespace {

/// From nearest to farthest.
enum class Distance : uint8_t { kOneSwitch, kSwitches, kHostBridge, kNumaNode, kOtherBridge, kOtherNode };
constexpr std::array<std::string_view, 6> kDistanceNames = {
    "on the same PCIe switch", "across several PCIe switches",
    "across the host bridge",  "across host bridges of one NUMA node",
    "across host bridges",     "across NUMA nodes"};

struct GpuPath {
  std::string gpu;
  Distance distance;
  std::vector<Sysfs> bridges;  ///< Those between the NIC and the GPU, if they share a root port.
};

std::vector<Sysfs> find_gpus(const Sysfs& sys) {
  constexpr uint64_t kNvidia = 0x10de;
  constexpr uint64_t kDisplayClass = 3;
  std::vector<Sysfs> gpus;
  for (const std::string& name : sys.list("bus/pci/devices")) {
    const std::optional<Sysfs> function = sys.at("bus/pci/devices").at(name).resolved();
    if (function && function->number("vendor") == kNvidia &&
        function->number("class").value_or(0) >> 16 == kDisplayClass)
      gpus.push_back(*function);
  }
  return gpus;
}

/// The folder that a chain hangs from, such as pci0000:00.
std::string host_bridge(const std::vector<Sysfs>& chain) {
  return chain.back().path().substr(0, chain.back().path().rfind('/'));
}

GpuPath trace(std::vector<Sysfs> nic, std::vector<Sysfs> gpu) {
  GpuPath path{gpu[0].name(), Distance::kHostBridge, {}};
  if (host_bridge(nic) != host_bridge(gpu)) {
    const auto nic_node = nic[0].number("numa_node");
    const auto gpu_node = gpu[0].number("numa_node");
    path.distance = !nic_node || !gpu_node ? Distance::kOtherBridge
                    : nic_node == gpu_node ? Distance::kNumaNode
                                           : Distance::kOtherNode;
  }
  if (nic.back().path() != gpu.back().path()) return path;
  while (nic.size() > 1 && gpu.size() > 1 && nic.back().path() == gpu.back().path()) {
    nic.pop_back();
    gpu.pop_back();
  }
  path.bridges.assign(nic.begin() + 1, nic.end());
  path.bridges.insert(path.bridges.end(), gpu.begin() + 1, gpu.end());
  path.distance = path.bridges.size() <= 2 ? Distance::kOneSwitch : Distance::kSwitches;
  return path;
}

/// Whether a bridge's ACS sends peer-to-peer packets upstream. Empty if its configuration cannot be read.
std::optional<bool> redirects(const Sysfs& bridge) {
  constexpr size_t kExtendedSpace = 0x100;
  constexpr uint32_t kAcs = 0x000d;
  constexpr uint16_t kRedirects = 0x4 | 0x8 | 0x20;  // Requests, completions, egress control.
  const std::string config = bridge.bytes("config").value_or("");
  if (config.size() < kExtendedSpace) return std::nullopt;
  size_t at = kExtendedSpace;
  // The steps are bounded, since a damaged list of capabilities may loop.
  for (size_t steps = 0; steps < config.size() / 4 && at >= kExtendedSpace && at + 8 <= config.size();
       ++steps) {
    const auto header = load<uint32_t>(&config[at]);
    if ((header & 0xffff) == kAcs) return (load<uint16_t>(&config[at + 6]) & kRedirects) != 0;
    at = header >> 20 & ~3U;
  }
  return false;
}

Finding distances(const std::vector<GpuPath>& paths) {
  std::map<Distance, std::vector<std::string>> gpus;
  for (const GpuPath& path : paths) gpus[path.distance].push_back(path.gpu);
  std::vector<std::string> parts;
  parts.reserve(gpus.size());
  for (const auto& [distance, names] : gpus)
    parts.push_back(
        fmt::format("{}: GPU {}", kDistanceNames.at(static_cast<size_t>(distance)), fmt::join(names, ", ")));
  const std::string found = fmt::format("{}", fmt::join(parts, "; "));
  if (gpus.begin()->first <= Distance::kSwitches) return {"gpu_distance", Verdict::kOk, found};
  return {"gpu_distance", Verdict::kNote, found,
          "GPUDirect RDMA through the CPU is slower than through a switch, above all between NUMA nodes; "
          "pair each GPU with its nearest NIC"};
}

void add_acs(const std::vector<GpuPath>& paths, Findings& out) {
  std::set<std::string> redirecting;
  std::set<std::string> cut_off;
  bool unread = false;
  for (const GpuPath& path : paths) {
    for (const Sysfs& bridge : path.bridges) {
      const std::optional<bool> found = redirects(bridge);
      unread |= !found;
      if (!found.value_or(false)) continue;
      redirecting.insert(bridge.name());
      cut_off.insert(path.gpu);
    }
  }
  if (!redirecting.empty()) {
    out.push_back(
        {"gpu_acs", Verdict::kWarn,
         fmt::format("ACS at {} redirects traffic with GPU {} through the CPU", fmt::join(redirecting, ", "),
                     fmt::join(cut_off, ", ")),
         "that slows or breaks GPUDirect RDMA, and does not affect host memory. Virtual machines and some "
         "platforms need ACS, so see the vendor's guide before you turn it off on those bridges"});
  } else if (unread) {
    out.push_back({"gpu_acs", Verdict::kUnknown, "the bridges between it and the GPUs cannot be read",
                   "run it as root"});
  } else if (std::ranges::any_of(paths, [](const GpuPath& path) { return !path.bridges.empty(); })) {
    out.push_back({"gpu_acs", Verdict::kOk, "no switch redirects its traffic with a GPU"});
  }
}

Finding iommu(const Sysfs& function) {
  const std::optional<std::string> type = function.text("iommu_group/type");
  if (!type && function.is_live() && !function.has("iommu_group"))
    return {"gpu_iommu", Verdict::kOk, "no IOMMU"};
  if (!type) return {"gpu_iommu", Verdict::kUnknown, "its IOMMU group cannot be read"};
  if (!type->starts_with("DMA")) return {"gpu_iommu", Verdict::kOk, "the IOMMU domain is of type " + *type};
  return {"gpu_iommu", Verdict::kNote, fmt::format("the IOMMU translates its addresses ({})", *type),
          "on many platforms GPUDirect RDMA needs passthrough (iommu=pt), and on some it needs translation"};
}

}  // namespace

void check_peer_memory(const HostView& host, Findings& out) {
  const Sysfs& sys = host.sys;
  if (find_gpus(sys).empty()) return;
  const auto add = [&](Verdict level, const char* found, const char* advice) {
    out.push_back({"gpu_peer_memory", level, found, advice});
  };
  // The closed modules taint the kernel with P.
  const std::optional<std::string> taint = sys.bytes("module/nvidia/taint");
  if (sys.has("module/nvidia_peermem") || sys.has("kernel/mm/memory_peers/nv_mem")) {
    add(Verdict::kOk, "nvidia-peermem is loaded", "");
  } else if (!sys.is_live() && !sys.has("module")) {
    add(Verdict::kUnknown, "the list of kernel modules cannot be read", "");
  } else if (!sys.has("module/nvidia")) {
    add(Verdict::kNote, "there are NVIDIA GPUs, but their driver is not loaded", "--mem cuda needs it");
  } else if (!taint) {
    add(Verdict::kUnknown, "nvidia-peermem is not loaded, and the driver's kind cannot be read",
        "`uctool reg --mem cuda` tries dma-buf");
  } else if (taint->find('P') != std::string::npos) {
    add(Verdict::kNote,
        "no NIC can register GPU memory: nvidia-peermem is not loaded, and NVIDIA's closed modules have no "
        "dma-buf",
        "for GPUDirect RDMA, `modprobe nvidia-peermem` or install the open kernel modules");
  } else {
    add(Verdict::kNote,
        "nvidia-peermem is not loaded, so GPUDirect RDMA rests on the dma-buf of NVIDIA's open modules",
        "that needs Linux 5.12 and a GPU that offers it; `uctool reg --mem cuda` tries it");
  }
}

void check_gpu_paths(const DeviceSubject& subject, Findings& out) {
  const std::vector<Sysfs> gpus =
      subject.device.software ? std::vector<Sysfs>{} : find_gpus(subject.host.sys);
  if (gpus.empty()) return;
  const std::vector<Sysfs> nic = pci_chain(subject.device.dir.at("device"));
  std::vector<GpuPath> paths;
  for (const Sysfs& gpu : gpus) {
    const std::vector<Sysfs> chain = pci_chain(gpu);
    // A copy of /sys that was made with its symbolic links followed has lost the PCIe tree.
    const auto placed = [](const std::vector<Sysfs>& steps) {
      return !steps.empty() &&
             steps.back().at("..").resolved().value_or(steps.back()).name().starts_with("pci");
    };
    if (placed(nic) && placed(chain)) paths.push_back(trace(nic, chain));
  }
  if (paths.size() != gpus.size()) {
    out.push_back(
        {"gpu_distance", Verdict::kUnknown, "the PCIe tree between it and the GPUs cannot be read"});
    return;
  }
  out.push_back(distances(paths));
  add_acs(paths, out);
  out.push_back(iommu(nic[0]));
}

}  // namespace uctool
