#include "bench/workloads/pass.h"
#include "bench/workloads/ping_pong.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;

constexpr RunLimit kDefaultLatency{1'000'000, 100ms};
constexpr RunLimit kDefaultBandwidth{RunLimit::kEndless, 250ms};
constexpr Duration kLongestCheck = 1s;

/// Runs a timed pass. If that left operations unchecked, a pass that checks everything follows it.
void measure(const JobContext& context, const OpSpec& spec, RunLimit limit, Histogram* latency,
             OpCounts& counts) {
  const auto run = latency != nullptr && spec.can_ping_pong() ? ping_pong : run_pass;
  Session& session = context.session();
  const std::string stage = latency != nullptr ? "the latency pass" : "the bandwidth pass";
  session.stage = stage;
  session.set_quiet(latency != nullptr);
  const PassResult timed = run(context, spec, {limit, context.job.verify, /*timed=*/true, latency});
  session.set_quiet(false);
  if (latency == nullptr) {
    counts.ops = timed.ops;
    counts.bytes = timed.ops * spec.size;
  }
  counts.timed_ops += timed.ops;
  counts.checked_ops += timed.checked;
  counts.verified_bytes += timed.checked * spec.size;
  if (timed.checked == timed.ops || context.job.verify == Verify::kOff) return;

  session.stage = "the check after " + stage;
  Histogram discarded;
  const PassPlan check{
      {timed.ops, kLongestCheck}, Verify::kAll, /*timed=*/false, latency != nullptr ? &discarded : nullptr};
  counts.verified_bytes += run(context, spec, check).checked * spec.size;
}

}  // namespace

void run_benchmark(const JobContext& context) {
  const OpSpec spec = OpSpec::of(context);
  OpCounts& counts = context.result.op_counts.emplace_back(spec.counts(*context.peer.connections[0]));
  context.result.ping_pong = spec.can_ping_pong();
  if (context.job.latency)
    measure(context, spec, context.job.limit(kDefaultLatency), &context.result.latency, counts);
  context.barrier_time();  // No thread's warm-up may disturb another's latency pass.
  if (context.job.bandwidth) measure(context, spec, context.job.limit(kDefaultBandwidth), nullptr, counts);
}

}  // namespace uctool
