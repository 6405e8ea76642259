// The parts that every workload pays for: patterns, the histogram and the clock.
#include <benchmark/benchmark.h>

#include "base/random.h"
#include "bench/timing/histogram.h"
#include "bench/timing/ticks.h"
#include "bench/verify/pattern.h"
#include "transport/memory/buffer.h"

namespace uctool {
namespace {

void pattern_fill(benchmark::State& state) {
  const Buffer buffer = Buffer::anonymous(static_cast<size_t>(state.range(0)));
  uint64_t key = 0;
  while (state.KeepRunning()) {
    fill_pattern(buffer.data(), buffer.size(), ++key);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(pattern_fill)->RangeMultiplier(32)->Range(8, 64 << 20);

void pattern_check(benchmark::State& state) {
  const Buffer buffer = Buffer::anonymous(static_cast<size_t>(state.range(0)));
  fill_pattern(buffer.data(), buffer.size(), 1);
  while (state.KeepRunning()) {
    if (!matches_pattern(buffer.data(), buffer.size(), 1)) state.SkipWithError("the pattern does not match");
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(pattern_check)->RangeMultiplier(32)->Range(8, 64 << 20);

void histogram_record(benchmark::State& state) {
  Histogram histogram;
  Random random(1);
  while (state.KeepRunning()) histogram.record(2000 + (random.next() >> 54));
  benchmark::DoNotOptimize(histogram.percentile(0.5));
}
BENCHMARK(histogram_record);

/// The cost of a latency sample: only the clock is read between two timed operations.
void latency_sample(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(ticks());
}
BENCHMARK(latency_sample);

}  // namespace
}  // namespace uctool
