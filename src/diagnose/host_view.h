#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/sysfs.h"
#include "transport/verbs/device/facts.h"

// What the checks look at: one host's RDMA devices and ports, live or saved.
namespace uctool {

struct PortView {
  static constexpr uint64_t kActive = 4;

  uint8_t number = 0;
  Sysfs dir;
  std::string link_layer{};  ///< "InfiniBand", "Ethernet", or empty if unknown.
  std::optional<uint64_t> state{};
  double bits_per_s = 0;             ///< Nominal; 0 if unknown.
  std::optional<PortFacts> verbs{};  ///< Only on a live host, if the device opens.
  /// Without the empty slots; nothing if the table cannot be read.
  std::optional<std::vector<GidFacts>> gids{};
  std::string netdev{};  ///< Of an Ethernet port, if known.

  bool active() const { return state == kActive; }
  bool ethernet() const { return link_layer == "Ethernet"; }
  /// The network interface that a GID belongs to, or "".
  std::string netdev_of(uint8_t gid_index) const;
};

struct DeviceView {
  std::string name;
  Sysfs dir;  ///< class/infiniband/NAME
  std::string board{};
  bool software = false;  ///< Soft-RoCE or Soft-iWARP.
  bool iwarp = false;
  std::vector<PortView> ports{};
};

struct HostView {
  Sysfs sys;        ///< Unless it is_live(), a check must read nothing else.
  RdmaFacts verbs;  ///< Empty unless live.
  std::vector<DeviceView> devices;
};

HostView view_host(const Sysfs& sys);
/// class/infiniband/NAME. A name from a peer cannot lead anywhere else.
Sysfs device_folder(const Sysfs& sys, const std::string& name);
/// Whether the kernel lists any RDMA device. It opens none.
bool has_rdma_device();

}  // namespace uctool
