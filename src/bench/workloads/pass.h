#pragma once

#include "bench/workloads/op_spec.h"

namespace uctool {

/// One way to run an operation many times.
struct PassPlan {
  RunLimit limit;
  /// kDuring checks what it can without holding the sender back, and kAll waits for the checks. kAfter only
  /// looks at the counts and the memory that the pass leaves, as those two also do.
  Verify verify;
  /// Whether the pass gives a figure. Then it warms up first, and a bandwidth pass runs between barriers.
  bool timed;
  /// If set, operations go one at a time and each is timed; else the queues are kept full.
  Histogram* latency = nullptr;
};

struct PassResult {
  uint64_t ops = 0;
  uint64_t checked = 0;
};

/// Throws a Fault::kCorrupt at the first wrong byte. A timed bandwidth pass adds its window to the result.
PassResult run_pass(const JobContext& context, const OpSpec& spec, const PassPlan& plan);

/// As many operations as the user asked for, or else a few milliseconds' worth.
RunLimit warm_up_limit(const Job& job, RunLimit limit);

}  // namespace uctool
