#pragma once

#include <deque>
#include <string>
#include <vector>

#include "bench/conformance/scenario.h"
#include "bench/crew.h"
#include "bench/random.h"

namespace uctool::conformance {

struct SuitePlan {
  CrewPlan ends;  ///< Only its destination, route, memory and time-out count.
  std::string filter = "*";
  bool quick = false;
  uint64_t seed = 0;
};

/// One transport between the two hosts.
struct Target {
  Route route;
  Settings settings;      ///< Those of the user's that it obeys.
  std::vector<int> cpus;  ///< For the far ends.
};

/// One scenario's run on one transport: a session and far ends that nothing else has used, connected.
class Trial {
 public:
  Trial(const SuitePlan& plan, const Target& target, const Cast& cast, std::string_view settings);

  /// Runs the body, and then holds the counters against the evidence. The far ends hear of any error.
  void run(const Scenario& scenario);

  Station& station() { return station_; }
  Session& session() { return station_.session; }
  Iface& iface() { return session().iface(); }
  size_t peers() const { return far_ends_.size(); }
  Peer& peer(size_t index = 0) const { return far_ends_.at(index).peer(); }
  Link& link(size_t peer_index = 0) const { return *peer(peer_index).links.at(0); }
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
  void join(const Cast& cast, const Settings& settings);
  void weigh(const Evidence& evidence, const std::array<Counters, 2>& before,
             const std::array<Counters, 2>& after) const;
  void leave(Error& error);

  const SuitePlan& plan_;
  const Target& target_;
  Random random_;
  Station station_;
  std::deque<FarEnd> far_ends_;
};

/// The oracle's verdict: throws a Fault::kCorrupt that says `otherwise`.
void require(bool holds, std::string_view otherwise);
void require_status(Status found, Status wanted, std::string_view what);
/// For the value that an atomic fetched or left.
void require_word(uint64_t found, uint64_t expected, std::string_view what);

}  // namespace uctool::conformance
