#pragma once

#include "diagnose/examine.h"
#include "diagnose/host_view.h"

// The checks that examine() runs. Each appends its findings, and never throws. Those of a device or a port
// need not say which: examine() fills that in. Devices are examined side by side, a thread each.
namespace uctool {

struct DeviceSubject {
  const HostView& host;
  const Scope& scope;
  const DeviceView& device;
};

struct PortSubject : DeviceSubject {
  const PortView& port;
};

// host_checks.cc
void check_devices(const HostView& host, Findings& out);
void check_memlock(const HostView& host, Findings& out);
void check_cpu(const HostView& host, Findings& out);

// device_checks.cc
void check_access(const DeviceSubject& subject, Findings& out);
void check_cgroup(const DeviceSubject& subject, Findings& out);
void check_identity(const DeviceSubject& subject, Findings& out);

// pcie_checks.cc
void check_pcie(const DeviceSubject& subject, Findings& out);
void check_numa(const DeviceSubject& subject, Findings& out);

// gpu_checks.cc
void check_peer_memory(const HostView& host, Findings& out);
void check_gpu_paths(const DeviceSubject& subject, Findings& out);

// port_checks.cc
void check_state(const PortSubject& subject, Findings& out);
void check_rate(const PortSubject& subject, Findings& out);
void check_infiniband(const PortSubject& subject, Findings& out);
void check_gids(const PortSubject& subject, Findings& out);
void check_counters(const PortSubject& subject, Findings& out);

// loopback_check.cc
void check_loopback(const PortSubject& subject, Findings& out);

// network_checks.cc
void check_netdev(const PortSubject& subject, Findings& out);
void check_mtu(const PortSubject& subject, Findings& out);
void check_bond(const PortSubject& subject, Findings& out);
void check_route(const PortSubject& subject, Findings& out);

}  // namespace uctool
