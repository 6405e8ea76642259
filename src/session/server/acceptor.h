#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "session/rpc/tls_stream.h"

namespace uctool {

/// Connections that have yet to prove the key. One costs a descriptor, and a little TLS state once it has
/// said something; none can make another wait.
class Acceptor {
 public:
  /// Past this many, the oldest is dropped.
  static constexpr size_t kCapacity = 512;
  static constexpr Duration kTimeout = std::chrono::seconds(10);

  struct PendingClient {
    std::string address;
    std::unique_ptr<TlsStream> stream;
  };

  Acceptor(Fd listener, AuthKey key, std::function<void(const std::string&)> log)
      : listener_(std::move(listener)), key_(std::move(key)), log_(std::move(log)) {}

  /// Waits up to `timeout` for something to happen, and returns a client that has proved the key, if any has.
  std::optional<PendingClient> next(Duration timeout);

 private:
  struct Waiting {
    PendingClient client;
    Fd socket;  ///< Until the stream is made.
    short events;
    Time deadline;
  };

  void accept_all();
  /// Returns whether it should go on waiting. One that has proved the key has no `events` left.
  bool advance(Waiting& waiting);
  /// At most ten lines in ten seconds, so that a scan cannot fill the log.
  void log_refusal(const std::string& line);

  Fd listener_;
  AuthKey key_;
  std::function<void(const std::string&)> log_;
  std::list<Waiting> waiting_;
  Time log_period_;
  unsigned logged_ = 0;
};

}  // namespace uctool
