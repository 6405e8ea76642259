#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <string>

namespace uctool::inet {

/// An IP address in the form of a RoCE GID: IPv4 is mapped into IPv6, as ::ffff:a.b.c.d.
using Ip = std::array<uint8_t, 16>;

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

bool is_v4(const Ip& ip);
/// "192.0.2.1" or "2001:db8::1".
std::string text(const Ip& ip);
/// `address` must be of AF_INET or AF_INET6.
Ip ip_of(const sockaddr* address);
/// The index of the network interface of a link-local IPv6 address; else 0.
uint32_t scope_of(const sockaddr* address);
SocketAddress socket_address(const Ip& ip, uint16_t port, uint32_t scope);

}  // namespace uctool::inet
