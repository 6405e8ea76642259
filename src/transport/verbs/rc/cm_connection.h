#pragma once

#include <array>
#include <map>
#include <memory>

#include "base/clock.h"
#include "transport/verbs/reliable/reliable_iface.h"

struct rdma_cm_id;
struct rdma_event_channel;

// Connecting RC QPs through librdmacm. Nothing here blocks.
namespace uctool {

/// Where an interface listens for one of its endpoints.
struct CmAddress {
  std::array<uint8_t, 16> ip;  ///< IPv4 is mapped into IPv6.
  uint64_t port;
  uint64_t token;  ///< Random. A connection request must carry it; the smaller token's end connects.
};

struct CmDelete {
  void operator()(rdma_cm_id* id) const noexcept;
  void operator()(rdma_event_channel* channel) const noexcept;
};
using CmId = std::unique_ptr<rdma_cm_id, CmDelete>;

class CmConnection;

/// Listens on an IP address of an interface's port, and hands events to its connections.
class CmListener {
 public:
  explicit CmListener(const ReliableIface& iface);

  /// Whether a connection is being made, so that poll() is worth its system call.
  bool busy() const noexcept { return pending_ != 0; }
  unsigned poll() noexcept;
  uint64_t established() const noexcept { return established_; }

 private:
  friend class CmConnection;

  /// An rdma_cm_id bound to one of the port's addresses: of the family of `like`, if that is given.
  CmId bind(const CmAddress* like) const;
  void on_request(CmId id, uint64_t token) noexcept;
  void extend_deadline() noexcept;

  const ReliableIface& iface_;
  std::unique_ptr<rdma_event_channel, CmDelete> channel_;
  CmId id_;
  std::map<uint64_t, CmConnection*> connections_;  ///< By token.
  size_t pending_ = 0;
  uint64_t established_ = 0;
  Time deadline_;
};

/// Connects one QP through rdma_cm. Until that is done, its SendTracker has no room for posts.
class CmConnection {
 public:
  CmConnection(CmListener& listener, ibv_qp* qp, SendTracker& tracker);
  CmConnection(const CmConnection&) = delete;
  CmConnection& operator=(const CmConnection&) = delete;
  ~CmConnection();

  const CmAddress& address() const noexcept { return address_; }
  /// Returns false if `peer` is this very connection, which the connection manager cannot make.
  bool start(const CmAddress& peer, const ReliableAddress& own_facts, const ReliableAddress& peer_facts);

 private:
  friend class CmListener;

  void on_event(int type, int status) noexcept;
  void step(int type, int status);
  void send_request_or_reply(bool request);
  void move_to(ibv_qp_state state);
  void finish() noexcept;
  void give_up(std::string_view why) noexcept;

  CmListener& listener_;
  ibv_qp* qp_;
  SendTracker& tracker_;
  CmAddress address_{};
  CmAddress peer_{};
  uint8_t reads_served_ = 0;
  uint8_t reads_asked_ = 0;
  bool pending_ = false;
  CmId id_;
};

}  // namespace uctool
