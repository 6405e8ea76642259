#pragma once

#include <memory>
#include <string>
#include <vector>

#include "session/host.h"
#include "session/launch/child.h"
#include "session/rpc/key.h"
#include "session/rpc/socket.h"
#include "session/session.h"

// The steps that join two ends: construct a FarEnd, greet() it, choose a route, and join().
namespace uctool {

/// Where the far end is.
struct Destination {
  std::string host;  ///< Empty for a child process on this host.
  uint16_t port = kDefaultPort;
  AuthKey key;
  bool in_process = false;  ///< The far end is the session itself.
  /// If not empty, the command that starts the far end on `host`, in place of a server.
  std::vector<std::string> launcher{};
  bool may_prompt = true;  ///< Whether the launcher may wait for a password.
  std::string address{};   ///< Where the server is, if `host` is only what to call it.
};

/// A far end that has been reached. Destroying it says goodbye, and waits for a child to go.
class FarEnd {
 public:
  FarEnd(Session& session, const Destination& destination);
  FarEnd(const FarEnd&) = delete;
  FarEnd& operator=(const FarEnd&) = delete;
  ~FarEnd();

  Peer& peer() const { return *peer_; }

  /// Agrees on the protocol and the time-out. It comes before any other request.
  HostFacts greet(bool with_rdma) const;
  /// Runs pick_cpus() at the far end.
  std::vector<int> pick_cpus(size_t count, const std::string& device, const std::vector<int>& taken) const;
  /// Pins the far end to `cpu`, opens its interface on `far_path` to match `own`, and adds `count`
  /// connections. This end's opens meanwhile, if it has not yet. Returns the far end's Iface::notes().
  std::vector<std::string> join(const IfaceConfig& own, const PathEnd& far_path, uint32_t count, int cpu,
                                const std::vector<int>& spare_cpus = {}) const;
  /// The far end's Iface::counters().
  Counters counters() const;

 private:
  void connect(uint32_t count) const;

  std::unique_ptr<Child> child_;
  Peer* peer_;
};

/// Makes the session answer the requests of a FarEnd.
void serve_pairing(Session& session);

}  // namespace uctool
