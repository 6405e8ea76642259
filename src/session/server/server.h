#pragma once

#include <functional>
#include <memory>
#include <string>

#include "session/launch/child.h"
#include "session/rpc/byte_stream.h"
#include "session/rpc/key.h"
#include "session/rpc/socket.h"
#include "session/server/quotas.h"

namespace uctool {

struct ServerPlan {
  std::string address;  ///< Empty for all.
  uint16_t port = kDefaultPort;
  AuthKey key;
  bool once = false;  ///< Stop after the first run by a client that holds the key.
  ServerLimits limits;
  Time give_up = Time::max();  ///< Stop then, if nobody has come.
};

struct ServerHooks {
  /// Serves one client that has proved the key, in a process of its own. It throws if the run fails.
  std::function<void(std::unique_ptr<ByteStream>, const ClientContext&)> respond;
  std::function<void(const std::string& line)> log;
};

/// Serves until interrupted. With `once` it returns, or throws how that run failed.
void run_server(const ServerPlan& plan, const ServerHooks& hooks);

/// A server that lasts for one job: a child of this process, with a new key.
class JobServer {
 public:
  /// Port 0 is any that is free. With `timeout` it ends by itself: once its first client and all others have
  /// left, or after that long if none comes.
  JobServer(uint16_t port, std::optional<Duration> timeout, const decltype(ServerHooks::respond)& respond);

  uint16_t port() const { return plan_.port; }
  const AuthKey& key() const { return plan_.key; }
  /// Returns once it has ended. Interrupts throw.
  void wait();

 private:
  ServerPlan plan_;
  std::optional<Child> child_;
};

}  // namespace uctool
