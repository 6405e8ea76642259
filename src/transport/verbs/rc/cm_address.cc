#include "transport/verbs/rc/cm_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <tuple>

#include "transport/verbs/device/facts.h"

namespace uctool::cm {

bool is_v4(const Ip& ip) { return GidFacts{.address = ip}.ipv4(); }

std::string text(const Ip& ip) { return GidFacts{.address = ip}.ip(); }

Ip ip_of(const sockaddr* address) {
  if (address->sa_family == AF_INET6) return load<Ip>(load<sockaddr_in6>(address).sin6_addr.s6_addr);
  Ip ip{};
  ip[10] = ip[11] = 0xff;
  store(&ip[12], load<sockaddr_in>(address).sin_addr);
  return ip;
}

SocketAddress socket_address(const Ip& ip, uint16_t port, uint32_t scope) {
  SocketAddress address{};
  if (is_v4(ip)) {
    address.v4 = {AF_INET, htons(port), load<in_addr>(&ip[12]), {}};
  } else {
    address.v6 = {AF_INET6, htons(port), 0, load<in6_addr>(ip.data()), scope};
  }
  return address;
}

std::vector<SocketAddress> candidate_addresses(const Device& device) {
  ifaddrs* first = nullptr;
  check_system(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> all(first, freeifaddrs);
  std::vector<SocketAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) continue;
    const uint32_t scope = address->sa_family == AF_INET6 ? load<sockaddr_in6>(address).sin6_scope_id : 0;
    addresses.push_back(socket_address(ip_of(address), 0, scope));
  }
  const auto rank = [&](const SocketAddress& address) {
    const Ip ip = ip_of(&address.any);
    return std::tuple{ip == load<Ip>(device.address().gid), text(ip) == device.path().ip,
                      !GidFacts{.address = ip}.link_local(), is_v4(ip)};
  };
  std::stable_sort(addresses.begin(), addresses.end(),
                   [&](const SocketAddress& a, const SocketAddress& b) { return rank(a) > rank(b); });
  return addresses;
}

}  // namespace uctool::cm
