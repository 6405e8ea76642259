#include "base/inet.h"

#include <arpa/inet.h>

#include "base/bytes.h"

namespace uctool::inet {

bool is_v4(const Ip& ip) { return load<uint64_t>(&ip[0]) == 0 && load<uint32_t>(&ip[8]) == htonl(0xffff); }

std::string text(const Ip& ip) {
  std::array<char, INET6_ADDRSTRLEN> name{};
  inet_ntop(is_v4(ip) ? AF_INET : AF_INET6, &ip[is_v4(ip) ? 12 : 0], name.data(), name.size());
  return name.data();
}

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

uint32_t scope_of(const sockaddr* address) {
  return address->sa_family == AF_INET6 ? load<sockaddr_in6>(address).sin6_scope_id : 0;
}

}  // namespace uctool::inet
