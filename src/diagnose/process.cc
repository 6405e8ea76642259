#include "diagnose/process.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <memory>

#include "base/fd.h"

namespace uctool {
namespace {

struct RouteRequest {
  nlmsghdr header{NLMSG_LENGTH(sizeof(rtmsg)), RTM_GETROUTE, NLM_F_REQUEST, 0, 0};
  rtmsg route{};
  std::array<char, 2 * RTA_SPACE(sizeof(in6_addr))> attributes{};

  bool add(uint16_t type, const std::string& address) {
    const size_t length = route.rtm_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
    const rtattr attribute{static_cast<uint16_t>(RTA_LENGTH(length)), type};
    char* at = attributes.data() + (header.nlmsg_len - NLMSG_LENGTH(sizeof(rtmsg)));
    std::memcpy(at, &attribute, sizeof attribute);
    header.nlmsg_len += attribute.rta_len;
    route.rtm_dst_len = route.rtm_src_len = static_cast<uint8_t>(8 * length);
    return inet_pton(route.rtm_family, address.c_str(), at + sizeof attribute) == 1;
  }
};

std::optional<RouteAnswer> parse_route(nlmsghdr* reply) {
  if (reply->nlmsg_type == NLMSG_ERROR)
    return RouteAnswer{-static_cast<nlmsgerr*>(NLMSG_DATA(reply))->error, ""};
  auto* route = static_cast<rtmsg*>(NLMSG_DATA(reply));
  if (route->rtm_type == RTN_LOCAL) return RouteAnswer{0, "lo"};
  auto left = static_cast<long>(RTM_PAYLOAD(reply));
  for (rtattr* attribute = RTM_RTA(route); RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
    std::array<char, IF_NAMESIZE> name{};
    if (attribute->rta_type == RTA_OIF &&
        if_indextoname(*static_cast<uint32_t*>(RTA_DATA(attribute)), name.data()) != nullptr)
      return RouteAnswer{0, name.data()};
  }
  return std::nullopt;
}

bool is_ipv4(const ifaddrs& entry) {
  return entry.ifa_addr != nullptr && entry.ifa_addr->sa_family == AF_INET && (entry.ifa_flags & IFF_UP) != 0;
}

uint32_t bits_of(const sockaddr* address) {
  return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr;
}

}  // namespace

std::vector<Sysfs> own_cgroups(const Sysfs& sys) {
  std::vector<Sysfs> folders;
  if (!sys.is_live()) return folders;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line == "0::/" ? "" : line.substr(3);; path.erase(path.rfind('/'))) {
      folders.push_back(sys.at("fs/cgroup" + path));
      if (path.empty()) break;
    }
  }
  return folders;
}

std::optional<RouteAnswer> look_up_route(const std::string& from, const std::string& to) {
  RouteRequest request;
  request.route.rtm_family = to.find(':') == std::string::npos ? AF_INET : AF_INET6;
  const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel || !request.add(RTA_DST, to) || !request.add(RTA_SRC, from) ||
      send(kernel.get(), &request, request.header.nlmsg_len, 0) < 0) {
    return std::nullopt;
  }
  std::array<nlmsghdr, 256> reply{};  // It is queued before send() returns.
  const ssize_t length = recv(kernel.get(), reply.data(), sizeof reply, MSG_DONTWAIT);
  if (length < static_cast<ssize_t>(NLMSG_LENGTH(sizeof(rtmsg))) || reply[0].nlmsg_len > length)
    return std::nullopt;
  return parse_route(reply.data());
}

std::vector<std::string> subnet_sharers(const std::string& netdev) {
  std::vector<std::string> names;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return names;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* own = first; own != nullptr; own = own->ifa_next) {
    if (!is_ipv4(*own) || netdev != own->ifa_name) continue;
    for (const ifaddrs* other = first; other != nullptr; other = other->ifa_next) {
      const std::string label = other->ifa_name;
      const std::string name = label.substr(0, label.find(':'));
      if (is_ipv4(*other) && name != netdev && std::count(names.begin(), names.end(), name) == 0 &&
          ((bits_of(own->ifa_addr) ^ bits_of(other->ifa_addr)) & bits_of(own->ifa_netmask)) == 0) {
        names.push_back(name);
      }
    }
  }
  return names;
}

int ipv4_setting(const std::string& netdev, const std::string& name) {
  const auto read = [&](const std::string& folder) {
    int value = 0;
    std::ifstream("/proc/sys/net/ipv4/conf/" + folder + "/" + name) >> value;
    return value;
  };
  return std::max(read("all"), read(netdev));
}

}  // namespace uctool
