#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "diagnose/checks.h"
#include "diagnose/process.h"

namespace uctool {
namespace {

Sysfs netdev_folder(const PortSubject& subject, const std::string& netdev) {
  return subject.host.sys.at("class/net/" + netdev);
}

bool has_netdev(const PortView& port) { return port.active() && !port.netdev.empty(); }

/// The bond that the port's netdev is, or that it is a VLAN on; "" if there is none.
std::string bond_under(const PortSubject& subject) {
  constexpr std::string_view kLower = "lower_";
  const Sysfs folder = netdev_folder(subject, subject.port.netdev);
  if (folder.has("bonding")) return subject.port.netdev;
  for (const std::string& name : folder.list(".")) {
    if (name.starts_with(kLower) && folder.has(name + "/bonding")) return name.substr(kLower.size());
  }
  return {};
}

bool carries_rdma(const HostView& host, const std::string& netdev) {
  return std::any_of(host.devices.begin(), host.devices.end(), [&](const DeviceView& device) {
    return std::ranges::count(device.ports, netdev, &PortView::netdev) != 0;
  });
}

void check_shared_subnet(const PortSubject& subject, Findings& out) {
  const std::string& netdev = subject.port.netdev;
  const std::vector<std::string> sharers = subnet_sharers(netdev);
  const auto answers_for_others = [](const std::string& other) {
    return ipv4_setting(other, "arp_ignore") == 0 && ipv4_setting(other, "arp_filter") == 0;
  };
  const auto culprit = std::find_if(sharers.begin(), sharers.end(), answers_for_others);
  if (culprit == sharers.end()) {
    out.push_back({"arp", Verdict::kOk, "no other interface answers ARP for " + netdev});
    return;
  }
  out.push_back({"arp", Verdict::kWarn,
                 fmt::format("{} shares a subnet with {}{}, which answers ARP for it", netdev,
                             carries_rdma(subject.host, *culprit) ? "the RDMA interface " : "", *culprit),
                 "peers may send to the wrong port, and time out; run `sysctl net.ipv4.conf.all.arp_ignore=1 "
                 "net.ipv4.conf.all.arp_announce=2`, or give each a subnet of its own"});
}

Finding judge_route(const PortSubject& subject, const GidFacts& gid) {
  const std::string& peer = subject.scope.peer_address;
  const std::string netdev = subject.port.netdev_of(gid.index);
  const std::optional<RouteAnswer> route = look_up_route(gid.ip(), peer);
  if (!route || netdev.empty())
    return {"route", Verdict::kUnknown, "the route to " + peer + " cannot be read"};
  if (route->error != 0) {  // Not a failure: the interface may be in a VRF, with routes of its own.
    return {
        "route", Verdict::kWarn,
        fmt::format("there is no route from {} to {}: {}", gid.ip(), peer,
                    std::generic_category().message(route->error)),
        fmt::format("RoCE v2 follows the IP routes; run `ip route add {} via GATEWAY dev {}`", peer, netdev)};
  }
  if (route->netdev == netdev || route->netdev == "lo")
    return {"route", Verdict::kOk, fmt::format("the route to {} leaves by {}", peer, route->netdev)};
  return {"route", Verdict::kWarn,
          fmt::format("the route to {} leaves by {}, but GID {} is on {}", peer, route->netdev, gid.index,
                      netdev),
          fmt::format("packets may take the wrong port, and time out; run `ip rule add from {0} table 100 && "
                      "ip route add {1} dev {2} table 100`",
                      gid.ip(), peer, netdev)};
}

}  // namespace

void check_netdev(const PortSubject& subject, Findings& out) {
  const PortView& port = subject.port;
  if (!port.active() || !port.ethernet()) return;
  const auto state = has_netdev(port) ? netdev_folder(subject, port.netdev).text("operstate") : std::nullopt;
  if (!state || state == "unknown") {
    out.push_back({"netdev", Verdict::kUnknown, "the state of its network interface cannot be read"});
  } else if (state == "up") {
    out.push_back({"netdev", Verdict::kOk, port.netdev + " is up"});
  } else {
    out.push_back({"netdev", Verdict::kFail, fmt::format("{} is {}", port.netdev, *state),
                   fmt::format("RoCE runs over it; run `ip link set {} up`", port.netdev)});
  }
}

void check_mtu(const PortSubject& subject, Findings& out) {
  constexpr uint32_t kLargest = 4096;
  constexpr uint32_t kRoceHeaders = 96;
  const PortView& port = subject.port;
  if (!port.active() || subject.device.iwarp) return;
  const auto frame = has_netdev(port) ? netdev_folder(subject, port.netdev).number("mtu") : std::nullopt;
  if (frame && (port.verbs ? port.verbs->mtu < kLargest : *frame < kLargest + kRoceHeaders)) {
    out.push_back(
        {"mtu", Verdict::kWarn,
         fmt::format("{} has MTU {}, too small for RoCE's {}-byte packets", port.netdev, *frame, kLargest),
         fmt::format(
             "smaller packets cost 2% to 5% of the bandwidth, or more; run `ip link set {} mtu 4200` on "
             "every host, once the switches allow it",
             port.netdev)});
  } else if (port.verbs && port.verbs->mtu < kLargest) {
    out.push_back({"mtu", Verdict::kNote, fmt::format("its MTU is {}", port.verbs->mtu),
                   "4096 gives more bandwidth, if the card and the switch port allow it"});
  } else if (port.verbs || frame) {
    out.push_back({"mtu", Verdict::kOk, fmt::format("its MTU is {}", kLargest)});
  } else {
    out.push_back({"mtu", Verdict::kUnknown, "its MTU cannot be read"});
  }
}

void check_bond(const PortSubject& subject, Findings& out) {
  const std::string bond = has_netdev(subject.port) ? bond_under(subject) : "";
  if (bond.empty()) return;
  const Sysfs folder = netdev_folder(subject, bond).at("bonding");
  const std::string members = folder.text("slaves").value_or("");
  size_t count = 0;
  for (size_t at = 0; at < members.size(); ++count) {
    const std::string member = members.substr(at, members.find(' ', at) - at);
    at += member.size() + 1;
    const auto state = netdev_folder(subject, member).text("bonding_slave/mii_status");
    if (state == "up") continue;
    out.push_back(
        state
            ? Finding{"bond", Verdict::kWarn, fmt::format("{}, a member of {}, is {}", member, bond, *state),
                      fmt::format("the bond lacks its share; check its cable, and `ethtool {}`", member)}
            : Finding{"bond", Verdict::kUnknown,
                      fmt::format("the state of {} in {} cannot be read", member, bond)});
  }
  const std::string mode = folder.text("mode").value_or("");
  if (count < 2 || mode.starts_with("active-backup")) return;
  out.push_back({"bond", Verdict::kNote,
                 fmt::format("{} bonds {} links ({})", bond, count, mode.substr(0, mode.find(' '))),
                 fmt::format("a queue pair uses only one of them; measure with `-q {}`", 4 * count)});
}

void check_route(const PortSubject& subject, Findings& out) {
  const PortView& port = subject.port;
  if (!subject.host.sys.is_live() || !has_netdev(port)) return;
  check_shared_subnet(subject, out);
  if (subject.scope.peer_address.empty() || !port.gids) return;
  for (const GidFacts& gid : *port.gids) {
    if (gid.index == subject.scope.gid_index && gid.type == GidType::kRoceV2 && !gid.link_local())
      out.push_back(judge_route(subject, gid));
  }
}

}  // namespace uctool
