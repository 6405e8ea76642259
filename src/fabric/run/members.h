#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fabric/analysis/schedule.h"
#include "session/launch/host_pool.h"

namespace uctool::fabric {

/// A host as the user named it, and how the coordinator reaches it.
struct HostSpec {
  Destination destination;
  std::string absence{};  ///< Why it cannot be reached, if that is known already.
};

struct Member {
  std::string name;
  std::optional<HostFacts> facts;  ///< Empty if it was never reached.
  std::vector<std::string> interfaces;
  Destination server;  ///< Where other hosts find it.
  std::string loss;    ///< Why the coordinator lost it; empty while it takes part.
};

/// The hosts of a run, with an agent on each.
class Members {
 public:
  /// `job_port` is for the servers that are started where ssh started the agent.
  Members(const std::vector<HostSpec>& host_specs, Duration timeout, bool with_rdma, uint16_t job_port);

  const std::vector<Member>& all() const { return members_; }
  const Member& operator[](size_t host) const { return members_[host]; }
  HostPool& pool() { return pool_; }
  bool alive(size_t host) const { return pool_.alive(host); }
  /// Where the flow's source finds the server of its target.
  Destination destination(Flow flow) const;
  /// Throws a Fault::kCannotStart unless two hosts are left to measure between.
  void require_two() const;

  std::function<void(size_t host)> on_loss;

 private:
  void note_loss(size_t host, const Error& error);

  std::vector<Member> members_;
  std::string remedy_;  ///< The first remedy that came with the loss of a host.
  HostPool pool_;
};

}  // namespace uctool::fabric
