#pragma once

#include <string>

#include "base/fd.h"
#include "base/inet.h"
#include "transport/core/config.h"

namespace uctool::tcp {

/// An address and a port as they cross the wire.
struct Place {
  inet::Ip ip{};
  uint16_t port = 0;

  bool ipv4() const noexcept { return inet::is_v4(ip); }
  bool loopback() const noexcept;
  bool link_local() const noexcept;
  /// "192.0.2.1 port 40000".
  std::string text() const;
};

/// Makes the sockets of one interface, which are all bound to one address and never block.
class Sockets {
 public:
  /// Picks the address: `path.ip`, or one that `path.device` has.
  explicit Sockets(const PathEnd& path);

  /// Listens on a free port, which own() then holds.
  Fd listen();
  /// Starts to connect; a null `to` connects the socket to itself. On failure `error` is errno.
  Fd dial(const Place* to, int& error) const noexcept;

  const Place& own() const noexcept { return own_; }

 private:
  bool prepare(const Fd& socket) const noexcept;
  Fd bound_socket(bool needs_port) const noexcept;

  Place own_;
  uint32_t scope_ = 0;  ///< The network interface of link-local addresses, the peer's included.
  std::string device_;
};

/// What the kernel has counted on some connections.
struct SegmentCounts {
  uint64_t sent = 0;  ///< Those with data.
  uint64_t retransmitted = 0;
  uint64_t duplicates = 0;  ///< Retransmissions that the peer says it had already.

  void add(const Fd& socket) noexcept;
};

/// Whether a call that set `error` only has to be made again.
bool would_block(int error) noexcept;
/// The text of errno, and what to do about it where that is known.
std::string explain(int error);

}  // namespace uctool::tcp
