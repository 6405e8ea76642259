#pragma once

#include "cli/commands/workload/options.h"
#include "fabric/run/fabric.h"

namespace uctool {

/// The options of `fabric`: its own, and those of `put` that make sense for every pair.
class FabricOptions {
 public:
  FabricOptions() { output.offers_prometheus = true; }

  std::vector<OptionGroup> groups();
  /// All of the plan but its hosts. Refuses options that contradict each other.
  fabric::FabricPlan plan() const;

  /// Whether --hosts or --hostfile was given.
  bool names_hosts() const { return hosts_.has_value(); }
  bool uses_ssh() const { return peer_.uses_ssh(); }
  /// The hosts that were named.
  std::vector<fabric::HostSpec> host_specs() const;
  bool seed_given() const { return put_.seed_given(); }

  FormatOptions output;

 private:
  OptionGroup hosts_group();
  OptionGroup pattern_group();
  std::vector<Option> tolerance_options();
  void settle_flow(Plan& flow) const;
  fabric::Tolerance tolerance(const Plan& flow) const;

  WorkloadOptions put_{"put"};
  PeerOptions peer_;
  fabric::FabricPlan plan_;
  std::optional<std::vector<std::string>> hosts_;
  std::optional<uint32_t> partners_;
  std::optional<uint64_t> size_;
  std::optional<uint64_t> latency_size_;
  fabric::Tolerance tolerance_;
};

/// Throws a Fault::kMisuse unless the pattern can be run on that many hosts.
void check_host_count(const fabric::FabricPlan& plan);

}  // namespace uctool
