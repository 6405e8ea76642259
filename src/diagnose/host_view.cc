#include "diagnose/host_view.h"

#include <arpa/inet.h>

#include <cstdlib>

namespace uctool {
namespace {

/// The GID table, from sysfs. It may have empty slots, as in a container, whose type cannot be read.
std::optional<std::vector<GidFacts>> saved_gids(const PortView& port) {
  bool any_read = false;
  std::vector<GidFacts> gids;
  for (const std::string& slot : port.dir.list("gids")) {
    const uint64_t index = leading_number(slot).value_or(UINT64_MAX);
    GidFacts gid{static_cast<uint8_t>(index)};
    const std::string address = port.dir.text("gids/" + slot).value_or("");
    if (index > UINT8_MAX || inet_pton(AF_INET6, address.c_str(), gid.address.data()) != 1) continue;
    any_read = true;
    if (gid.empty()) continue;
    if (port.ethernet()) {
      const std::optional<std::string> type = port.dir.text("gid_attrs/types/" + slot);
      if (!type) return std::nullopt;
      gid.type = type == "RoCE v2" ? GidType::kRoceV2 : GidType::kRoceV1;
    }
    gids.push_back(gid);
  }
  return any_read ? std::optional(gids) : std::nullopt;
}

std::string netdev_of_port(const DeviceView& device, const PortView& port) {
  for (const GidFacts& gid : port.gids.value_or(std::vector<GidFacts>{})) {
    if (std::string netdev = port.netdev_of(gid.index); !netdev.empty()) return netdev;
  }
  // A port that is down has no GIDs.
  const std::vector<std::string> netdevs = device.dir.list("device/net");
  return device.dir.text("parent").value_or(netdevs.size() == 1 ? netdevs[0] : "");
}

PortView view_port(const HostView& host, const DeviceView& device, uint8_t number) {
  PortView port{number, device.dir.at("ports/" + std::to_string(number))};
  port.link_layer = port.dir.text("link_layer").value_or("");
  port.state = port.dir.number("state");
  port.bits_per_s = std::strtod(port.dir.text("rate").value_or("").c_str(), nullptr) * 1e9;
  for (const PortFacts& facts : host.verbs.ports) {
    if (facts.device == device.name && facts.port == number) port.verbs = facts;
  }
  port.gids = port.verbs ? port.verbs->gids : saved_gids(port);
  if (port.ethernet()) port.netdev = netdev_of_port(device, port);
  return port;
}

}  // namespace

std::string PortView::netdev_of(uint8_t gid_index) const {
  return dir.text("gid_attrs/ndevs/" + std::to_string(gid_index)).value_or("");
}

Sysfs device_folder(const Sysfs& sys, const std::string& name) {
  const bool plain = !name.starts_with('.') && name.find('/') == std::string::npos;
  return sys.at("class/infiniband").at(plain && !name.empty() ? name : "(none)");
}

bool has_rdma_device() { return !Sysfs::live().list("class/infiniband").empty(); }

HostView view_host(const Sysfs& sys) {
  HostView host{sys, sys.is_live() ? read_rdma_facts() : RdmaFacts{}, {}};
  for (const std::string& name : sys.list("class/infiniband")) {
    DeviceView device{name, device_folder(sys, name)};
    device.board = device.dir.text("board_id").value_or("");
    const std::optional<Sysfs> real = device.dir.resolved();
    device.software =
        device.dir.has("parent") || (real && real->path().ends_with("/virtual/infiniband/" + name));
    constexpr uint64_t kRnic = 4;
    device.iwarp = device.dir.number("node_type") == kRnic;
    for (const std::string& port : device.dir.list("ports")) {
      const uint64_t number = leading_number(port).value_or(0);
      if (number >= 1 && number <= UINT8_MAX)
        device.ports.push_back(view_port(host, device, static_cast<uint8_t>(number)));
    }
    host.devices.push_back(std::move(device));
  }
  return host;
}

}  // namespace uctool
