#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/random.h"
#include "bench/run/thread_group.h"
#include "conformance/scenario.h"

namespace uctool::conformance {

inline constexpr size_t kPage = 4096;

struct SuitePlan {
  ConnectPlan ends;  ///< Only its destination, route, memory and time-out count.
  std::string filter = "*";
  bool quick = false;
  uint64_t seed = 0;
};

/// One transport between the two hosts.
struct Target {
  Route route;
  Settings settings;      ///< The user's settings that this transport obeys.
  std::vector<int> cpus;  ///< For the far ends.
};

/// One scenario's run on one transport: a session and far ends that nothing else has used, connected.
class Fixture {
 public:
  Fixture(const SuitePlan& plan, const Target& target, const PeerSetup& setup, std::string_view settings);

  /// Runs the scenario's body, and then checks its CounterRules. The far ends hear of any error.
  void run(const Scenario& scenario);

  Node& node() { return node_; }
  Session& session() { return node_.session; }
  Iface& iface() { return session().iface(); }
  size_t peers() const { return far_ends_.size(); }
  Peer& peer(size_t index = 0) const { return far_ends_.at(index).peer(); }
  Connection& connection(size_t peer_index = 0) const { return *peer(peer_index).connections.at(0); }
  const Route& route() const { return target_.route; }

  /// Whether the CPU must keep off this end's buffers.
  bool on_gpu() { return iface().config().memory.on_gpu(); }

  /// Drawn from the run's seed.
  Random& random() { return random_; }
  uint64_t pick(uint64_t full, uint64_t quick) const { return plan_.quick ? quick : full; }

  /// Waits until the completion's work has ended, and throws if it failed.
  void await(const Completion& completion);
  /// Returns when the peer has handled every request so far.
  void catch_up() const { (void)far_ends_.front().counters(); }
  /// Here, and at the first peer.
  std::array<Counters, 2> counters();

 private:
  void join(const PeerSetup& setup, const Settings& settings);
  void check_counter(const CounterRule& evidence, const std::array<Counters, 2>& before,
                     const std::array<Counters, 2>& after) const;
  void leave(Error& error);

  const SuitePlan& plan_;
  const Target& target_;
  Random random_;
  Node node_;
  std::deque<FarEnd> far_ends_;
};

/// Unless `holds`, throws a Fault::kCorrupt that says `otherwise`.
void require(bool holds, std::string_view otherwise);
void require_status(Status found, Status wanted, std::string_view what);
/// For the value that an atomic fetched or left.
void require_word(uint64_t found, uint64_t expected, std::string_view what);

}  // namespace uctool::conformance
