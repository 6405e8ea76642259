#include "session/rpc/socket.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/interrupt.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;
using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

AddressList resolve(std::string host, uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list); code != 0) {
    throw Error(Fault::kCannotStart, fmt::format("cannot resolve '{}': {}", host, gai_strerror(code)));
  }
  return {list, freeaddrinfo};
}

void set_option(const Fd& fd, int level, int option, int value) {
  check_system(setsockopt(fd.get(), level, option, &value, sizeof value), "setsockopt");
}

/// Returns 0 or errno.
int try_connect(const Fd& fd, const addrinfo& address, Time deadline) {
  if (!fd) return errno;
  if (connect(fd.get(), address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (!wait_for_fd(fd.get(), POLLOUT, deadline)) return ETIMEDOUT;
  int code = 0;
  socklen_t length = sizeof code;
  return getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &code, &length) == 0 ? code : errno;
}

SocketName name_of(const Fd& fd, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (query(fd.get(), address, &length) != 0 ||
      getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {"an unknown address"};
  }
  std::string_view text = host.data();
  if (text.starts_with("::ffff:") && text.find('.') != std::string_view::npos) text.remove_prefix(7);
  return {std::string(text), static_cast<uint16_t>(std::stoi(port.data()))};
}

}  // namespace

bool wait_for_fd(int fd, short events, Time deadline) {
  pollfd request{fd, events, 0};
  do {
    throw_if_interrupted();
    // Short steps, because a signal may go to another thread.
    const auto step = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Duration>(deadline - Clock::now(), 0s, 100ms));
    if (poll(&request, 1, static_cast<int>(step.count())) > 0) return true;
  } while (Clock::now() < deadline);
  return false;
}

Fd connect_to(const std::string& host, uint16_t port, Duration timeout) {
  const AddressList addresses = resolve(host, port);
  int count = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) ++count;
  const Time give_up = Clock::now() + std::min<Duration>(timeout, 2s);
  int code = 0;
  do {
    bool refused = false;
    for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
      Fd fd(socket(address->ai_family, SOCK_STREAM | kSocketFlags, 0));
      // Small segments both ways, so that a path that drops large packets can still be diagnosed.
      if (fd) set_option(fd, IPPROTO_TCP, TCP_MAXSEG, 1200);
      code = try_connect(fd, *address, Clock::now() + timeout / count);
      refused |= code == ECONNREFUSED;
      if (code != 0) continue;
      set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
      return fd;
    }
    if (refused) code = ECONNREFUSED;
    if (refused) wait_for_fd(-1, 0, Clock::now() + 50ms);
  } while (code == ECONNREFUSED && Clock::now() < give_up);
  const std::string remedy =
      code == ECONNREFUSED
          ? fmt::format("run `uctool serve{}` on {}, or use --ssh",
                        port == kDefaultPort ? "" : fmt::format(" -p {}", port), host)
          : fmt::format("see that {} is up, and that no firewall drops TCP port {}", host, port);
  throw call_failed(fmt::format("connecting to {} port {}", host, port), code, remedy);
}

Fd listen_on(const std::string& address, uint16_t port) {
  const bool has_ipv6 = static_cast<bool>(Fd(socket(AF_INET6, SOCK_STREAM | kSocketFlags, 0)));
  const std::string host = !address.empty() ? address : has_ipv6 ? "::" : "0.0.0.0";
  const AddressList first = resolve(host, port);
  Fd fd(check_system(socket(first->ai_family, SOCK_STREAM | kSocketFlags, 0), "socket"));
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
  if (first->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.get(), first->ai_addr, first->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    const int code = errno;
    throw call_failed(fmt::format("listening on {} port {}", host, port), code);
  }
  return fd;
}

Fd accept_from(const Fd& listener) { return Fd(accept4(listener.get(), nullptr, nullptr, kSocketFlags)); }

std::optional<bool> acknowledged_within(int fd, Duration lately) {
  tcp_info facts{};
  socklen_t length = sizeof facts;
  if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &facts, &length) != 0) return std::nullopt;
  // If only one direction is cut, its packets still come, but this end is backing off.
  // Probes of a full window do not count while they are answered: a stopped process reads nothing.
  const bool backing_off = facts.tcpi_retransmits != 0 || facts.tcpi_probes > 1;
  // One segment may only just have left, after a time in which this end was too busy to send any.
  const bool overdue = facts.tcpi_unacked > 1 && std::chrono::milliseconds(facts.tcpi_last_ack_recv) > lately;
  return !backing_off && !overdue;
}

std::string source_address_for(const std::string& host) {
  const AddressList first = resolve(host, kDefaultPort);
  const Fd fd(check_system(socket(first->ai_family, SOCK_DGRAM | kSocketFlags, 0), "socket"));
  return connect(fd.get(), first->ai_addr, first->ai_addrlen) == 0 ? local_name(fd).host : "";
}

bool resolves(const std::string& host) {
  try {
    return resolve(host, kDefaultPort) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> network_interfaces() {
  ifaddrs* list = nullptr;
  check_system(getifaddrs(&list), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  std::set<std::string> names;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
      continue;
    const int family = entry->ifa_addr->sa_family;
    const bool routable =
        family == AF_INET ||
        (family == AF_INET6 && reinterpret_cast<const sockaddr_in6*>(entry->ifa_addr)->sin6_scope_id == 0);
    const std::string_view label = entry->ifa_name;  // "eth0:1" is a second address of eth0.
    if (routable) names.emplace(label.substr(0, label.find(':')));
  }
  return {names.begin(), names.end()};
}

SocketName local_name(const Fd& socket) { return name_of(socket, getsockname); }
SocketName remote_name(const Fd& socket) { return name_of(socket, getpeername); }

}  // namespace uctool
