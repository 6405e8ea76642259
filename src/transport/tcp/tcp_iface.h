#pragma once

#include "transport/core/iface.h"
#include "transport/tcp/handshake.h"

namespace uctool::tcp {

class TcpEndpoint;

/// Owns the listening socket, and progresses each endpoint that has something to do.
class TcpIface final : public Iface {
 public:
  explicit TcpIface(const IfaceConfig& config);

  std::unique_ptr<Endpoint> create_endpoint() override;
  void check_health() noexcept override;
  Counters counters() const override;

 private:
  friend class TcpEndpoint;

  unsigned poll() noexcept override;
  /// Starts and stops telling an endpoint when its socket is ready.
  void watch(TcpEndpoint& endpoint) noexcept;
  void unwatch(TcpEndpoint& endpoint) noexcept;
  void enrol(TcpEndpoint& endpoint, int operation) noexcept;

  Sockets sockets_;
  Listener listener_;
  size_t answering_ = 0;  ///< Endpoints that wait to be dialled.
  Fd epoll_;
  std::vector<TcpEndpoint*> watched_;  ///< In `epoll_` while there are several.
  std::vector<TcpEndpoint*> awake_;
  uint64_t send_calls_ = 0;
  uint64_t receive_calls_ = 0;
  SegmentCounts retired_;  ///< Of endpoints that are gone.
};

}  // namespace uctool::tcp
