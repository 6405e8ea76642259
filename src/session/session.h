#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "session/port_watch.h"
#include "session/rpc/peer.h"
#include "session/server/quotas.h"
#include "transport/protocol/worker.h"

// A session joins this end of a run to its peers, by control channels and by connections on one interface.
//
// 1. Make a Session, and serve() the requests that peers may send it (rpc/rpc.h).
// 2. Make a FarEnd for each peer and greet() it (pairing.h), then choose_route() (route.h).
// 3. FarEnd::join() opens both interfaces and fills Peer::connections.
// 4. Move data with post(), wait() and flush(). Destroy the FarEnds before the Session.
//
// One thread at a time uses a Session and its peers; others may only set `*cancelled`. Handlers and Tasks run
// in that thread, inside its waits. Work that does not wait needs keep_alive() or a heartbeat thread.
namespace uctool {

/// Work that an end does between polls of its interface, such as echoing.
class Task {
 public:
  /// Returns 0 if there was nothing to do. If it throws, the run ends.
  virtual unsigned step() = 0;

 protected:
  ~Task() = default;
};

/// One end of a run: an interface and its peers. Every wait drives progress, answers peers, and ends in an
/// Error if it stalls.
class Session {
 public:
  using Handler = std::function<Json(Peer&, const Json&)>;
  /// Up to this many bytes, heartbeat_thread_for() starts no thread, and so does not disturb a timed pass.
  static constexpr size_t kBytesWithoutHeartbeat = 17 << 20;
  /// With the session's own core, enough to read 800 Gb/s from memory.
  static constexpr size_t kMaxSpareCpus = 7;

  explicit Session(Duration timeout) : timeout_(timeout) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Peer& add_peer(std::string name, std::unique_ptr<ByteStream> stream);
  /// Closes the peer's connections and control channel.
  void remove_peer(const Peer& peer);
  /// A handler may wait and make calls of its own. If it throws, the run ends at both ends.
  void serve(std::string request, Handler handler);

  /// Call it once. `on_open` then runs.
  void open(const IfaceConfig& config);
  std::function<void()> on_open;
  bool is_open() const { return worker_ != nullptr; }
  Worker& worker() const;
  Iface& iface() const { return worker().iface(); }

  /// Registered memory. That can take seconds, during which the peers go on hearing from this end.
  Region allocate(size_t size, Access access);
  /// Sends heartbeats while the result lives, for blocking work on `bytes` of memory. Use no peer meanwhile.
  std::jthread heartbeat_thread_for(size_t bytes);

  void add_task(Task& task) { tasks_.push_back(&task); }
  void remove_task(Task& task) { std::erase(tasks_, &task); }

  /// One step of any loop that waits. `progressed` says that the caller got something done.
  void progress(bool progressed = false) {
    unsigned events = worker_ ? worker_->progress() : 0;
    for (Task* task : tasks_) events += task->step();
    progressed_ |= progressed || events != 0;
    if (--polls_left_ == 0) check_timers();
  }

  /// Waits for the data path, which must make progress within the time-out.
  template <class Done>
  void wait(Done done) {
    for (progressed_ = true; !done();) progress();
  }
  /// Waits for as long as the peers show that they are alive.
  void wait_for_peer(const std::function<bool()>& done);

  /// Repeats a post until it is accepted.
  template <class Post>
  void post(Post attempt) {
    wait([&] { return accepted(checked(attempt())); });
  }
  /// Waits until everything posted on the peer's connections is visible at its target.
  void flush(Peer& peer) {
    wait([&] { return flushed(peer); });
  }
  /// Polls that flush once, and returns whether it is complete.
  bool flushed(Peer& peer);
  /// Throws if `status` is a failure.
  Status checked(Status status) {
    if (failed(status)) raise(status);
    return status;
  }

  /// Reads the clock and does whatever is due. Loops with long steps call it after each.
  void check_timers();
  /// check_timers(), for long work that is not a wait.
  void keep_alive() {
    progressed_ = true;
    check_timers();
  }
  /// As of the last check_timers().
  Time now() const { return now_; }
  Duration idle_for() const { return progressed_ ? Duration::zero() : now_ - last_progress_; }
  /// The total so far of the time in which waits found nothing to do.
  Duration idle_time() const { return idle_time_; }

  /// While latency is timed, system calls are kept out of the way.
  void set_quiet(bool quiet) { quiet_ = quiet; }
  Duration timeout() const { return timeout_; }
  void set_timeout(Duration timeout) { timeout_ = timeout; }

  /// What the run is doing, for error messages.
  std::string stage = "set-up";
  /// Cores near the device that no thread of the run is on, for checking data.
  std::vector<int> spare_cpus;
  /// Each runs whenever a wait looks at the control channels.
  std::list<std::function<void()>> on_service;
  /// Set where this is a server's end.
  const ClientContext* client_context = nullptr;
  /// Another thread sets it to end this one's waits.
  const std::atomic<bool>* cancelled = nullptr;

 private:
  friend class Peer;

  Json dispatch(Peer& peer, const std::string& request, const Json& arguments);
  /// Sends heartbeats while the result lives, for a call that blocks. Nothing else may use the peers
  /// meanwhile.
  std::jthread heartbeat_thread(Duration longest);
  void service();
  void throw_if_stalled();
  void throw_if_connection_failed();
  [[noreturn]] void raise(Status status);

  std::unique_ptr<Worker> worker_;
  std::vector<Task*> tasks_;
  unsigned polls_left_ = 1;
  bool progressed_ = true;
  bool quiet_ = false;
  bool awaiting_peer_ = false;
  Duration timeout_;
  Time now_ = Clock::now();
  Time last_progress_ = now_;
  Duration idle_time_{};
  Time last_service_ = now_;
  Time last_health_check_ = now_;
  PortWatch port_watch_;
  std::map<std::string, Handler, std::less<>> handlers_;
  std::vector<std::unique_ptr<Peer>> peers_;
};

}  // namespace uctool
