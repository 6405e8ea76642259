#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "session/pairing.h"

namespace uctool {

/// A control connection to each of many hosts, kept alive by one thread. A host that fails or falls silent
/// is reported lost, without disturbing the others. Hosts that fall silent together cost one time-out in all.
class HostPool {
 public:
  /// Straight-line code for one host. It runs in a thread of its own; if it throws, the host is lost.
  using Visit = std::function<void(size_t host, FarEnd&)>;
  /// Gets the reply to ask(), or null if the host was lost first.
  using Then = std::function<void(const Json* reply)>;

  HostPool(size_t hosts, Duration timeout, std::function<void(size_t host, const Error&)> lost);
  HostPool(const HostPool&) = delete;
  HostPool& operator=(const HostPool&) = delete;
  ~HostPool();

  // These only start something. A host may have one thing under way.
  void connect(size_t host, const Destination& destination, const Visit& visit);
  void visit(size_t host, const Visit& visit);
  void ask(size_t host, std::string_view request, Json arguments, Then then);

  /// Waits until nothing is under way, or for `most`. Callbacks run here. Interrupts throw.
  void settle(Duration most = std::chrono::hours(24 * 365));
  bool alive(size_t host) const;

 private:
  struct Member;

  void progress(Duration wait);
  void attend(size_t host);

  std::vector<std::unique_ptr<Member>> members_;
  std::function<void(size_t, const Error&)> lost_;
  Duration poll_all_every_;  ///< How often silent hosts are polled too, for heartbeats and time-outs.
  Time next_poll_all_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace uctool
