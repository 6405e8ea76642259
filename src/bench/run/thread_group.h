#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "bench/run/node.h"
#include "session/pairing.h"
#include "session/route.h"

namespace uctool {

/// How to join the two ends.
struct ConnectPlan {
  Destination destination;
  RouteConstraints route;
  uint32_t threads = 1;
  uint32_t qps = 1;  ///< For each thread.
  uint32_t depth = 128;
  std::array<std::optional<int>, 2> first_cpus;  ///< Here and there; further threads take the next ones.
  std::array<MemoryType, 2> memory{};
  bool spare_cpus = false;  ///< Whether free cores may help with checking.
  Duration timeout = std::chrono::seconds(10);
  /// If set, it is called with both ends' facts before the route is chosen.
  std::function<void(Peer&, const std::array<HostFacts, 2>&)> greeted;
};

/// The threads of a run, each pinned, with an interface and a far end of its own, connected and ready.
class ThreadGroup {
 public:
  struct Member {
    Member(const ConnectPlan& plan, const std::atomic<bool>& cancelled);

    Node node;
    FarEnd far_end;
  };

  explicit ThreadGroup(const ConnectPlan& plan);

  /// Runs `work(index, member)` on every thread at once. If one throws, the others are stopped and the far
  /// ends told; the first error is then thrown here, and the group cannot be used again.
  void run(const std::function<void(size_t, Member&)>& work);
  /// Inside run(): waits until every thread has called it equally often.
  BarrierResult barrier(Member& member, bool more);

  /// From any thread: makes run() fail soon.
  void cancel() { cancelled_ = true; }
  std::vector<Meter*> meters() const;
  const std::vector<std::unique_ptr<Member>>& members() const { return members_; }

  /// The interfaces' counters, here and there, summed over the threads.
  std::array<Counters, 2> counters();

  /// The first thread's peer. Outside run(), the caller may send it requests.
  Peer& peer() const { return members_[0]->far_end.peer(); }
  const Route& route() const { return route_; }
  /// The CPUs of the local and the remote end, by thread.
  const std::array<std::vector<int>, 2>& cpus() const { return cpus_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void choose_cpus(const ConnectPlan& plan);
  void choose_spare_cpus(const ConnectPlan& plan, size_t end);
  void connect(const ConnectPlan& plan);

  std::atomic<bool> cancelled_ = false;
  std::atomic<size_t> arrived_ = 0;  ///< Threads at the current barrier.
  std::atomic<bool> any_more_ = false;
  std::atomic<uint64_t> barriers_ = 0;
  BarrierResult last_barrier_{};
  std::vector<std::unique_ptr<Member>> members_;
  Route route_;
  std::array<std::vector<int>, 2> cpus_;
  std::array<std::vector<int>, 2> spare_cpus_;  ///< For all threads together.
  std::vector<std::string> notes_;
};

}  // namespace uctool
