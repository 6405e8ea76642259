#include "transport/tcp/sockets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <netdb.h>

#include <cstring>
#include <memory>
#include <optional>
#include <set>
#include <system_error>

#include "base/error.h"

namespace uctool::tcp {
namespace {

std::pair<Place, uint32_t> parse_address(const std::string& text) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* list = nullptr;
  if (getaddrinfo(text.c_str(), nullptr, &hints, &list) != 0)
    throw Error(Fault::kCannotStart, fmt::format("tcp cannot listen on '{}', which is no IP address", text));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);
  return {Place{inet::ip_of(list->ai_addr)}, inet::scope_of(list->ai_addr)};
}

/// An address of a network interface: `wanted` if it has that; else by preference one of the same family, and
/// one that is not link-local.
Place address_on(const std::string& device, const Place& wanted) {
  ifaddrs* list = nullptr;
  check_system(getifaddrs(&list), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  const auto rank = [&](const Place& place) {
    return std::tuple(place.ip == wanted.ip, place.ipv4() == wanted.ipv4(), !place.link_local());
  };
  std::set<std::string> names;
  std::optional<Place> best;
  bool up = false;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const std::string_view label = entry->ifa_name;  // "eth0:1" is a second address of eth0.
    if (*names.emplace(label.substr(0, label.find(':'))).first != device) continue;
    up = (entry->ifa_flags & IFF_UP) != 0;
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6) continue;
    if (const Place place{inet::ip_of(entry->ifa_addr)}; !best || rank(place) > rank(*best)) best = place;
  }
  if (best && up) return *best;
  const char* fault = !names.contains(device) ? "does not exist" : up ? "has no IP address" : "is down";
  throw Error(Fault::kCannotStart, fmt::format("the network interface {} {}", device, fault),
              fmt::format("for tcp, -d takes one of {}", fmt::join(names, ", ")));
}

bool set_option(const Fd& socket, int level, int option, std::string_view value) {
  return setsockopt(socket.get(), level, option, value.data(), static_cast<socklen_t>(value.size())) == 0;
}

bool set_option(const Fd& socket, int level, int option, int value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

}  // namespace

bool Place::loopback() const noexcept {
  return ipv4() ? ip[12] == IN_LOOPBACKNET : std::memcmp(ip.data(), &in6addr_loopback, ip.size()) == 0;
}

bool Place::link_local() const noexcept { return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80; }

std::string Place::text() const {
  return port == 0 ? inet::text(ip) : fmt::format("{} port {}", inet::text(ip), port);
}

Sockets::Sockets(const PathEnd& path) : device_(path.device) {
  std::tie(own_, scope_) = parse_address(path.ip.empty() ? "127.0.0.1" : path.ip);
  if (!device_.empty()) {
    own_ = address_on(device_, own_);
    scope_ = if_nametoindex(device_.c_str());
  }
}

/// Sets the socket options. Accepted sockets inherit them from the listener.
bool Sockets::prepare(const Fd& socket) const noexcept {
  if (own_.loopback()) {
    // Loopback has no congestion to control, and an algorithm that paces, such as BBR, only slows it down.
    set_option(socket, IPPROTO_TCP, TCP_CONGESTION, "reno");
  }
  return set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) &&
         (device_.empty() || set_option(socket, SOL_SOCKET, SO_BINDTODEVICE, device_));
}

Fd Sockets::bound_socket(bool needs_port) const noexcept {
  const inet::SocketAddress address = inet::socket_address(own_.ip, 0, scope_);
  Fd fd(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Left to connect(), the port need only be free towards one peer, so thousands of sockets use up few.
  if (fd && !needs_port) set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
  return fd && prepare(fd) && bind(fd.get(), &address.any, sizeof address) == 0 ? std::move(fd) : Fd();
}

Fd Sockets::listen() {
  Fd fd = bound_socket(/*needs_port=*/true);
  inet::SocketAddress address{};
  socklen_t length = sizeof address;
  if (!fd || ::listen(fd.get(), kMaxEndpoints) != 0 || getsockname(fd.get(), &address.any, &length) != 0) {
    const int code = errno;
    const bool privilege = code == EPERM && !device_.empty();
    throw call_failed(fmt::format("listening for tcp data on {}", own_.text()), code,
                      privilege ? "before Linux 5.7, binding to a network interface needs CAP_NET_RAW" : "");
  }
  own_.port = ntohs(own_.ipv4() ? address.v4.sin_port : address.v6.sin6_port);
  return fd;
}

Fd Sockets::dial(const Place* to, int& error) const noexcept {
  Fd fd = bound_socket(/*needs_port=*/to == nullptr);
  const Place& place = to != nullptr ? *to : own_;
  inet::SocketAddress address = inet::socket_address(place.ip, place.port, scope_);
  socklen_t length = sizeof address;
  const bool started = fd && (to != nullptr || getsockname(fd.get(), &address.any, &length) == 0) &&
                       (connect(fd.get(), &address.any, sizeof address) == 0 || errno == EINPROGRESS);
  error = started ? 0 : errno;
  return fd;
}

void SegmentCounts::add(const Fd& socket) noexcept {
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length);
  sent += info.tcpi_data_segs_out;
  retransmitted += info.tcpi_total_retrans;
  duplicates += info.tcpi_dsack_dups;
}

bool would_block(int error) noexcept { return error == EAGAIN || error == EINTR; }

std::string explain(int error) {
  return std::generic_category().message(error) + (error == EMFILE ? " (each queue pair is a socket)" : "");
}

}  // namespace uctool::tcp
