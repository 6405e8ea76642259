#pragma once

#include "fabric/run/members.h"
#include "session/launch/launch.h"
#include "session/server/server.h"

namespace uctool::fabric {

/// One rank of a job under srun or mpirun. The first on each host runs a server and publishes its port and
/// key. The first of the job then coordinates, just as if the user had named those servers.
class LaunchedRank {
 public:
  LaunchedRank(uint16_t port, Duration timeout);

  bool coordinates() const { return launch_.first_of_job(); }
  /// For the coordinator.
  std::vector<HostSpec> host_specs();
  /// For the others: returns when the coordinator has left, or has not come.
  void serve();

 private:
  Duration timeout_;
  std::unique_ptr<JobServer> server_;  ///< First, since it forks, and PMIx starts threads.
  Launch launch_;
};

}  // namespace uctool::fabric
