#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "transport/verbs/device/device.h"

// IP addresses for the connection manager. As in a GID, IPv4 is mapped into IPv6.
namespace uctool::cm {

using Ip = std::array<uint8_t, 16>;

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

bool is_v4(const Ip& ip);
std::string text(const Ip& ip);
Ip ip_of(const sockaddr* address);
/// `scope` is the network interface of a link-local address.
SocketAddress socket_address(const Ip& ip, uint16_t port, uint32_t scope);

/// The addresses of this host that may be the port's, best first: on RoCE that of the chosen GID; else the
/// control connection's, IPv4, and IPv6.
std::vector<SocketAddress> candidate_addresses(const Device& device);

}  // namespace uctool::cm
