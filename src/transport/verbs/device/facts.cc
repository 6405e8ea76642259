#include "transport/verbs/device/facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <set>

#include "base/inet.h"
#include "base/units.h"
#include "transport/verbs/device/handles.h"

namespace uctool {
namespace {

/// The data rate, after line coding, from the width and speed codes of the IBA's PortInfo.
double link_rate(const ibv_port_attr& port) {
  constexpr std::pair<int, double> kLanes[] = {{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  constexpr std::pair<int, double> kGigabits[] = {{1, 2},      {2, 4},   {4, 8},   {8, 10},
                                                  {16, 13.64}, {32, 25}, {64, 50}, {128, 100}};
  const auto look_up = [](const auto& table, int code) {
    const auto* row =
        std::find_if(std::begin(table), std::end(table), [&](auto r) { return r.first == code; });
    return row == std::end(table) ? 0 : row->second;
  };
  double per_lane = look_up(kGigabits, port.active_speed);
  // Ethernet ports borrow the codes for their nominal rates, which have no 8b/10b overhead.
  if (port.link_layer == IBV_LINK_LAYER_ETHERNET && port.active_speed <= 4) per_lane *= 1.25;
  return look_up(kLanes, port.active_width) * per_lane * 1e9;
}

/// Verbs reports anything faster than NDR as NDR; the kernel's text, "800 Gb/sec (4X XDR)", is right.
double rate_past_ndr(const ibv_device& device, int port) {
  double gigabits = 0;
  std::ifstream(fmt::format("{}/ports/{}/rate", device.ibdev_path, port)) >> gigabits;
  return gigabits * 1e9;
}

std::vector<GidFacts> read_gids(ibv_context* context, uint8_t port, int table_length) {
  std::vector<GidFacts> gids;
  for (uint32_t index = 0; index < static_cast<uint32_t>(std::min(table_length, 256)); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port, index, &entry, 0) != 0) continue;
    GidFacts gid{static_cast<uint8_t>(index), entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? GidType::kRoceV2
                                              : entry.gid_type == IBV_GID_TYPE_ROCE_V1
                                                  ? GidType::kRoceV1
                                                  : GidType::kInfiniBand};
    std::copy_n(entry.gid.raw, gid.address.size(), gid.address.begin());
    if (!gid.empty()) gids.push_back(gid);
  }
  return gids;
}

std::vector<uint16_t> read_pkeys(ibv_context* context, uint8_t port, int table_length) {
  std::vector<uint16_t> pkeys;
  for (int index = 0; index < table_length; ++index) {
    __be16 pkey = 0;
    pkeys.push_back(ibv_query_pkey(context, port, index, &pkey) == 0 ? be16toh(pkey) : uint16_t{0});
  }
  while (!pkeys.empty() && (pkeys.back() & 0x7fff) == 0) pkeys.pop_back();
  return pkeys;
}

std::vector<PortFacts> read_ports(ibv_device* device) {
  std::vector<PortFacts> ports;
  const auto context = own(ibv_open_device(device), "ibv_open_device");
  ibv_device_attr limits{};
  check_verbs(ibv_query_device(context.get(), &limits), "ibv_query_device");
  for (int number = 1; number <= limits.phys_port_cnt; ++number) {
    PortFacts facts;
    facts.port = static_cast<uint8_t>(number);
    ibv_port_attr port{};
    check_verbs(ibv_query_port(context.get(), facts.port, &port), "ibv_query_port");
    facts.device = ibv_get_device_name(device);
    facts.mlx5 = mlx5dv_is_supported(device);
    facts.firmware = limits.fw_ver;
    facts.link_layer = device->transport_type == IBV_TRANSPORT_IWARP ? LinkLayer::kIwarp
                       : port.link_layer == IBV_LINK_LAYER_ETHERNET  ? LinkLayer::kRoce
                                                                     : LinkLayer::kInfiniBand;
    facts.active = port.state == IBV_PORT_ACTIVE;
    facts.state = lower_case(ibv_port_state_str(port.state));
    facts.lid = port.lid;
    facts.mtu = mtu_bytes(port.active_mtu);
    facts.bits_per_s =
        std::max(link_rate(port), port.active_speed == 128 ? rate_past_ndr(*device, number) : 0);
    facts.grh_required = (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
    facts.gids = read_gids(context.get(), facts.port, port.gid_tbl_len);
    facts.pkeys = read_pkeys(context.get(), facts.port, port.pkey_tbl_len);
    ports.push_back(std::move(facts));
  }
  return ports;
}

}  // namespace

bool GidFacts::empty() const {
  // All zeros, or on InfiniBand a link-local prefix with no GUID.
  return address == decltype(address){} || address == decltype(address){0xfe, 0x80};
}

bool GidFacts::ipv4() const { return inet::is_v4(address); }

bool GidFacts::link_local() const {
  return ipv4() ? address[12] == 169 && address[13] == 254
                : address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

std::string GidFacts::ip() const { return inet::text(address); }

std::string GidFacts::text() const {
  constexpr std::array kTypes = {"InfiniBand", "RoCE v1", "RoCE v2"};
  return fmt::format("{} ({})", ip(), kTypes.at(static_cast<size_t>(type)));
}

std::string list_gids(const std::vector<GidFacts>& gids) {
  std::string list;
  for (const GidFacts& gid : gids)
    list += fmt::format("{}{} = {}", list.empty() ? "" : ", ", gid.index, gid.text());
  return list.empty() ? "none" : list;
}

std::vector<uint8_t> PortFacts::subnet_prefix() const {
  if (gids.empty()) return {};
  return {gids[0].address.begin(), gids[0].address.begin() + 8};
}

std::string PortFacts::summary() const {
  constexpr std::array kLayers = {"InfiniBand", "RoCE", "iWARP"};
  const std::string rate = active && bits_per_s > 0 ? fmt::format(", {:.4g} Gb/s", bits_per_s / 1e9) : "";
  return fmt::format("{}, {}{}, MTU {}", kLayers.at(static_cast<size_t>(link_layer)), state, rate, mtu);
}

std::string RdmaFacts::summary() const {
  std::vector<std::string> parts = unusable;
  for (const PortFacts& port : ports) parts.push_back(fmt::format("{} ({})", port.name(), port.summary()));
  return parts.empty() ? "no RDMA device" : fmt::format("{}", fmt::join(parts, "; "));
}

RdmaFacts read_rdma_facts() {
  RdmaFacts facts;
  std::set<std::string> unseen;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband", absent)) {
    unseen.insert(entry.path().filename());
  }
  const DeviceList devices;
  // Opening a device and reading its tables wait for its firmware, so the others go on meanwhile.
  std::vector<std::pair<std::string, std::future<std::vector<PortFacts>>>> readings;
  for (ibv_device* device : devices) {
    const auto policy = readings.empty() ? std::launch::deferred : std::launch::async | std::launch::deferred;
    readings.emplace_back(ibv_get_device_name(device), std::async(policy, read_ports, device));
  }
  for (auto& [name, reading] : readings) {
    unseen.erase(name);
    try {
      for (PortFacts& port : reading.get()) facts.ports.push_back(std::move(port));
    } catch (const Error& error) {
      facts.unusable.push_back(fmt::format("{} ({})", name, error.what()));
    }
  }
  for (const std::string& name : unseen) {
    facts.unusable.push_back(name +
                             " (the kernel has it, but libibverbs has no provider or device node for it)");
  }
  std::sort(facts.ports.begin(), facts.ports.end(),
            [](const PortFacts& a, const PortFacts& b) { return a.name() < b.name(); });
  return facts;
}

}  // namespace uctool
