#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/run/runner.h"
#include "cli/common_options.h"

namespace uctool {

/// The options of put, get, am, atomic, mix or memheap. Each subcommand offers only those that it obeys.
class WorkloadOptions {
 public:
  explicit WorkloadOptions(std::string test);

  std::vector<OptionGroup> groups();
  /// Fills in the defaults, and refuses options that contradict each other.
  Plan plan() const;

  const FormatOptions& output() const { return output_; }
  bool seed_given() const { return seed_.has_value(); }

 private:
  bool benchmark() const { return plan_.job.workload == Workload::kBenchmark; }
  OptionGroup operation_group();
  OptionGroup length_group();
  OptionGroup load_group();
  OptionGroup checking_group();
  void settle_operation(Plan& plan) const;
  void settle_passes(Plan& plan) const;

  Plan plan_;
  PeerOptions peer_;
  RouteOptions route_;
  FormatOptions output_;
  bool all_sizes_ = false;
  uint32_t qps_ = 1;
  uint32_t threads_ = 1;
  std::optional<uint32_t> depth_;
  std::optional<uint64_t> seed_;
  std::optional<uint64_t> align_;
};

}  // namespace uctool
