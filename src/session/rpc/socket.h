#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

// Every socket made here is non-blocking and closes on exec.
namespace uctool {

inline constexpr uint16_t kDefaultPort = 18516;

/// Waits until poll() reports one of `events`, and returns false at the deadline. Interrupts throw.
bool wait_for_fd(int fd, short events, Time deadline);

/// Tries each address of a name or literal. A refusal is retried briefly, for a server that is starting.
Fd connect_to(const std::string& host, uint16_t port, Duration timeout);
/// With an empty address, listens on every IPv4 and IPv6 address.
Fd listen_on(const std::string& address, uint16_t port);
/// Returns an empty Fd if no connection is waiting.
Fd accept_from(const Fd& listener);

/// Whether the other host's kernel keeps up with what is sent to it. Empty unless `fd` is a TCP socket.
std::optional<bool> acknowledged_within(int fd, Duration lately);
/// The address that this host would send to `host` from. Nothing is sent.
std::string source_address_for(const std::string& host);

/// Whether a name or literal stands for any address.
bool resolves(const std::string& host);
/// The network interfaces that are running and have an address that other hosts could reach.
std::vector<std::string> network_interfaces();

struct SocketName {
  std::string host;
  uint16_t port = 0;
};
SocketName local_name(const Fd& socket);
SocketName remote_name(const Fd& socket);

}  // namespace uctool
