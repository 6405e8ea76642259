#pragma once

#include <memory>
#include <vector>

#include "transport/core/iface.h"
#include "transport/protocol/connection.h"

namespace uctool {

/// An interface and the protocol layer's state for it. It must outlive its Connections.
class Worker {
 public:
  explicit Worker(std::unique_ptr<Iface> iface);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Progresses the interface and the Connections. Call it in place of Iface::progress(). Returns 0 if
  /// nothing happened.
  unsigned progress() noexcept {
    const unsigned events = iface_->progress();
    return awake_.empty() ? events : events + advance_connections();
  }

  void fence() noexcept;
  /// Flushes every Connection. After kNoResource the completion may already count some of them; call again
  /// with the same completion.
  Status flush(Completion* completion) noexcept;

  Iface& iface() const noexcept { return *iface_; }
  /// By Endpoint::index(); null where there is none.
  Connection* connection_at(uint32_t index) const noexcept { return connections_[index]; }

 private:
  friend class Connection;

  unsigned advance_connections() noexcept;
  void on_fragment(Endpoint& from, Message message) noexcept;
  void on_request(Endpoint& from, const Message& message) noexcept;
  void on_reply(Endpoint& from, const Message& message) noexcept;

  std::unique_ptr<Iface> iface_;
  std::vector<Connection*> connections_;  ///< By Endpoint::index().
  std::vector<Connection*> awake_;
};

}  // namespace uctool
