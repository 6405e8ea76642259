#include "session/session.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>

#include <condition_variable>
#include <nlohmann/json.hpp>

#include "base/interrupt.h"
#include "session/rpc/socket.h"
#include "transport/registry.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;

/// How often a wait leaves the data path.
struct Pace {
  unsigned polls;    ///< Between readings of the clock.
  Duration service;  ///< Between looks at the control channels, while busy.
  Duration idle;     ///< With no progress for this long, it looks every time and offers the CPU to others.
};
constexpr Pace kBusy{32, 200us, 10us};
constexpr Pace kQuiet{256, 20ms, 50us};
constexpr Duration kHealthInterval = 20ms;

/// Sets a flag for a scope, exceptions included.
class Flag {
 public:
  Flag(bool& flag, bool value) : flag_(flag), old_(std::exchange(flag, value)) {}
  Flag(const Flag&) = delete;
  Flag& operator=(const Flag&) = delete;
  ~Flag() { flag_ = old_; }

 private:
  bool& flag_;
  bool old_;
};

}  // namespace

Session::~Session() = default;

Peer& Session::add_peer(std::string name, std::unique_ptr<ByteStream> stream) {
  return *peers_.emplace_back(std::make_unique<Peer>(*this, std::move(name), std::move(stream)));
}

void Session::remove_peer(const Peer& peer) {
  std::erase_if(peers_, [&](const auto& candidate) { return candidate.get() == &peer; });
}

void Session::serve(std::string request, Handler handler) {
  handlers_[std::move(request)] = std::move(handler);
}

Json Session::dispatch(Peer& peer, const std::string& request, const Json& arguments) {
  const auto handler = handlers_.find(request);
  if (handler == handlers_.end())
    throw Error(Fault::kBroke, fmt::format("there is no request '{}'", request));
  if (peer.only_request && request != *peer.only_request)
    throw Error(Fault::kBroke, fmt::format("'{}' must come before '{}'", *peer.only_request, request));
  const Flag own_waits(awaiting_peer_, false);
  Json reply = handler->second(peer, arguments);
  progressed_ = true;  // The wait that this call interrupted is not to blame for its time.
  return reply;
}

void Session::open(const IfaceConfig& config) {
  if (worker_) throw Error(Fault::kBroke, "the interface is already open");
  // The CUDA driver can take many seconds to start.
  std::jthread heartbeats = config.uses_gpu() ? heartbeat_thread(2min) : std::jthread();
  worker_ = std::make_unique<Worker>(open_iface(config));
  heartbeats = {};
  if (on_open) on_open();
}

Worker& Session::worker() const {
  if (!worker_) throw Error(Fault::kBroke, "no interface is open");
  return *worker_;
}

Region Session::allocate(size_t size, Access access) {
  const std::jthread heartbeats = heartbeat_thread_for(size);
  return {iface(), size, access};
}

std::jthread Session::heartbeat_thread_for(size_t bytes) {
  // The slowest hosts fault in and pin about this much a second. Past that the call counts as frozen.
  constexpr size_t kBytesPerSecond = 50 << 20;
  if (bytes <= kBytesWithoutHeartbeat) return {};
  return heartbeat_thread(std::chrono::seconds(std::min<size_t>(bytes / kBytesPerSecond + 1, 1 << 20)));
}

std::jthread Session::heartbeat_thread(Duration longest) {
  progressed_ = true;
  return std::jthread([this, give_up = Clock::now() + longest](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    for (std::condition_variable_any never; !stop.stop_requested() && Clock::now() < give_up;) {
      for (const auto& peer : peers_) peer->beat(Clock::now());
      raise_pulse();
      never.wait_for(lock, stop, timeout_ / 8, [] { return false; });
    }
  });
}

void Session::wait_for_peer(const std::function<bool()>& done) {
  const Flag awaiting(awaiting_peer_, true);
  for (polls_left_ = 1; !done();) progress();
  progressed_ = true;
}

bool Session::flushed(Peer& peer) {
  bool all = true;
  for (const auto& connection : peer.connections) all &= checked(connection->flush(nullptr)) == Status::kOk;
  return all;
}

void Session::check_timers() {
  const Pace& pace = quiet_ ? kQuiet : kBusy;
  polls_left_ = pace.polls;
  const Time before = std::exchange(now_, Clock::now());
  if (std::exchange(progressed_, false)) {
    last_progress_ = now_;
  } else {
    idle_time_ += now_ - before;
  }
  const bool idle = now_ - last_progress_ >= pace.idle;
  if (!idle && now_ - last_service_ < pace.service && !(awaiting_peer_ && !quiet_)) return;

  if (!worker_ && peers_.size() == 1 && idle) {
    const Channel& channel = peers_[0]->channel_;
    const bool only_input_matters = cancelled == nullptr && !channel.loopback() && !channel.backlogged();
    wait_for_fd(channel.fd(), POLLIN, now_ + (only_input_matters ? 20ms : 1ms));
  } else if (idle) {
    sched_yield();
  }
  service();
  if (!awaiting_peer_ && !progressed_) throw_if_stalled();
}

void Session::throw_if_stalled() {
  // Only where the NIC does the puts is the port's counter needed: elsewhere each packet counts as progress.
  const bool offloaded =
      worker_ && iface().config().path.port != 0 && iface().caps().native(Transfer::kPut, Layout::kZcopy);
  if (!port_watch_.timed_out(offloaded ? &iface().config().path : nullptr, last_progress_, now_, timeout_))
    return;
  const auto silent = std::find_if(peers_.begin(), peers_.end(), [&](const auto& peer) {
    return !peer->loopback() && !peer->left() && now_ - peer->last_heard_ > timeout_ / 2;
  });
  if (silent != peers_.end()) throw(*silent)->silence();
  throw Error(Fault::kBroke,
              fmt::format("no progress for {:g} s: {} is alive, but the data path to it is cut",
                          seconds(timeout_), peers_.size() == 1 ? peers_[0]->name() : "every peer"))
      .because(Cause::kNoProgress);
}

void Session::service() {
  last_service_ = now_;
  throw_if_interrupted();
  if (cancelled != nullptr && *cancelled) throw Error(Fault::kBroke, "another thread of the run failed");
  // Peers first: their own account of a failure is better than what it does to the connections.
  for (size_t i = 0; i < peers_.size(); ++i) peers_[i]->poll(now_);
  if (!worker_) return;
  for (const auto& hook : on_service) hook();
  if (now_ - last_health_check_ >= kHealthInterval) {
    last_health_check_ = now_;
    iface().check_health();
  }
  if (iface().failures() != 0) throw_if_connection_failed();
}

void Session::throw_if_connection_failed() {
  for (const auto& peer : peers_) {
    for (const auto& connection : peer->connections) {
      const Endpoint& endpoint = connection->endpoint();
      if (!failed(endpoint.status()) || peer->left()) continue;
      if (endpoint.status() == Status::kPeerLost) {  // The peer's own error may be about to arrive.
        if (wait_for_fd(peer->channel_.fd(), POLLIN, Clock::now() + 50ms)) peer->poll(Clock::now());
      }
      if (endpoint.status() == Status::kCorrupt) throw Error(Fault::kCorrupt, endpoint.failure());
      throw unless_shortage(
          {Fault::kBroke, fmt::format("the connection to {} failed: {}", peer->name(), endpoint.failure())},
          endpoint.failure_code())
          .because(endpoint.cause());
    }
  }
}

void Session::raise(Status status) {
  service();
  throw Error(Fault::kBroke, fmt::format("an operation failed: {}", describe(status)));
}

}  // namespace uctool
