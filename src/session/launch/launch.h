#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace uctool {

/// This process as a rank of a job that srun or mpirun started. It loads libpmix.
class Launch {
 public:
  /// The first rank on one host.
  struct Leader {
    std::string host;                 ///< As the launcher calls it.
    std::optional<std::string> card;  ///< What it published, unless that did not come in time.
  };

  /// Whether the environment is that of a PMIx launcher.
  static bool detected();

  Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  bool first_of_job() const;
  bool first_on_host() const;

  /// Only the job's own ranks can read it.
  void publish(const std::string& card);
  /// In the order of the ranks. There is no fence, which one hung rank would stall for all.
  std::vector<Leader> gather(Duration timeout);

 private:
  class Pmix;
  std::unique_ptr<Pmix> pmix_;
};

}  // namespace uctool
