#include "bench/workloads/pass.h"
#include "bench/workloads/ping_pong.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;

constexpr Length kDefaultLatency{1'000'000, 100ms};
constexpr Length kDefaultBandwidth{Length::kEndless, 250ms};
constexpr Duration kLongestCheck = 1s;

/// Runs a timed pass. If that left operations unchecked, a pass that checks everything follows it.
void measure(const Bench& bench, const Shape& shape, Length length, Histogram* latency, Tally& tally) {
  const auto run = latency != nullptr && shape.can_ping_pong() ? ping_pong : run_pass;
  Session& session = bench.session();
  const std::string stage = latency != nullptr ? "the latency pass" : "the bandwidth pass";
  session.stage = stage;
  session.set_quiet(latency != nullptr);
  const PassResult timed = run(bench, shape, {length, bench.job.verify, /*timed=*/true, latency});
  session.set_quiet(false);
  if (latency == nullptr) {
    tally.ops = timed.ops;
    tally.bytes = timed.ops * shape.size;
  }
  tally.timed_ops += timed.ops;
  tally.checked_ops += timed.checked;
  tally.verified_bytes += timed.checked * shape.size;
  if (timed.checked == timed.ops || bench.job.verify == Verify::kOff) return;

  session.stage = "the check after " + stage;
  Histogram discarded;
  const PassPlan check{
      {timed.ops, kLongestCheck}, Verify::kAll, /*timed=*/false, latency != nullptr ? &discarded : nullptr};
  tally.verified_bytes += run(bench, shape, check).checked * shape.size;
}

}  // namespace

void run_benchmark(const Bench& bench) {
  const Shape shape = Shape::of(bench);
  Tally& tally = bench.result.tallies.emplace_back(shape.tally(*bench.peer.links[0]));
  bench.result.ping_pong = shape.can_ping_pong();
  if (bench.job.latency)
    measure(bench, shape, bench.job.length(kDefaultLatency), &bench.result.latency, tally);
  bench.line_up();  // So that no warm-up disturbs another's latency.
  if (bench.job.bandwidth) measure(bench, shape, bench.job.length(kDefaultBandwidth), nullptr, tally);
}

}  // namespace uctool
