#include "diagnose/examine.h"

#include <algorithm>
#include <future>

#include "diagnose/checks.h"

namespace uctool {
namespace {

/// These run only where there is a device.
constexpr std::array kHostChecks = {check_memlock, check_cpu, check_peer_memory};
constexpr std::array kDeviceChecks = {check_access, check_cgroup, check_identity,
                                      check_pcie,   check_numa,   check_gpu_paths};
constexpr std::array kPortChecks = {check_state,    check_rate,    check_infiniband, check_gids,
                                    check_netdev,   check_mtu,     check_bond,       check_route,
                                    check_counters, check_loopback};

Findings examine_device(const DeviceSubject& subject) {
  Findings out;
  for (const auto check : kDeviceChecks) check(subject, out);
  for (const PortView& port : subject.device.ports) {
    if (subject.scope.port != 0 && subject.scope.port != port.number) continue;
    const size_t first = out.size();
    for (const auto check : kPortChecks) check({subject, port}, out);
    for (size_t i = first; i < out.size(); ++i) out[i].port = port.number;
  }
  for (Finding& finding : out) finding.device = subject.device.name;
  return out;
}

bool has_port(const DeviceView& device, uint8_t number) {
  return number == 0 || std::ranges::count(device.ports, number, &PortView::number) != 0;
}

}  // namespace

Findings examine(const Sysfs& sys, const Scope& scope) {
  const HostView host = view_host(sys);
  Findings out;
  check_devices(host, out);
  if (host.devices.empty()) return out;
  for (const auto check : kHostChecks) check(host, out);

  // On hardware, each port counter that is read waits for the firmware.
  std::vector<std::future<Findings>> parts;
  for (const DeviceView& device : host.devices) {
    if ((scope.device.empty() || scope.device == device.name) && has_port(device, scope.port))
      parts.push_back(std::async(examine_device, DeviceSubject{host, scope, device}));
  }
  if (parts.empty()) {
    out.push_back({"devices", Verdict::kFail,
                   scope.port == 0 ? "there is no such device" : "there is no such port",
                   "`uctool info` lists the devices and their ports", scope.device, scope.port});
  }
  for (auto& part : parts) {
    const Findings found = part.get();
    out.insert(out.end(), found.begin(), found.end());
  }
  return out;
}

}  // namespace uctool
