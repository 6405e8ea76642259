#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "bench/timing/histogram.h"
#include "results/result.h"

namespace uctool {

enum class Workload : uint8_t { kBenchmark, kMix, kMemheap };
enum class Verify : uint8_t { kDuring, kAfter, kAll, kOff };
inline constexpr std::array<std::string_view, 4> kVerifyNames = {"during", "after", "all", "off"};

/// How long a pass runs: to its count or for its time, whichever comes first.
struct RunLimit {
  static constexpr uint64_t kEndless = UINT64_MAX;

  uint64_t count = kEndless;
  Duration time = Duration::max();

  bool over(Time start, Time now) const { return now - start >= time; }
};

/// The largest working set: many times any cache, yet quick to fill.
inline constexpr uint64_t kMaxWorkingSet = uint64_t{8} << 30;

struct MemheapOptions {
  uint64_t size = 0;
  uint64_t align = 1;
  bool flush_worker = false;  ///< Whether a sweep ends by flushing the worker, and not each connection.
  bool blocking = false;      ///< Whether to wait for each operation.
};

/// The work of one thread, in one direction, at one size.
struct Job {
  Workload workload = Workload::kBenchmark;
  std::vector<std::string> ops;  ///< One, but for mix.
  std::optional<Layout> layout;  ///< Empty for the fastest, or in mix for all.
  uint64_t size = 0;             ///< For mix, the largest.
  std::optional<uint8_t> width;  ///< Bytes in an atomic. Empty only in mix, for both.
  std::optional<uint64_t> count;
  std::optional<Duration> duration;
  std::optional<uint64_t> warmup;
  bool latency = true;
  bool bandwidth = true;
  Verify verify = Verify::kDuring;
  bool intervals = false;  ///< Whether arrivals are reported as the pass goes on.
  uint32_t depth = 1;
  std::optional<uint64_t> working_set;  ///< Bytes that a transfer's bandwidth pass goes round, at each end.
  uint64_t seed = 0;
  MemheapOptions heap;

  /// The count and duration that the user gave, or `fallback` if there was neither.
  RunLimit limit(RunLimit fallback) const {
    if (!count && !duration) return fallback;
    return {count.value_or(RunLimit::kEndless), duration.value_or(Duration::max())};
  }
};

/// The raw counts of one kind of operation.
struct OpCounts {
  std::string op;
  std::optional<Layout> layout;
  std::optional<uint64_t> size;
  bool native = true;
  uint64_t ops = 0;
  uint64_t bytes = 0;
  uint64_t verified_bytes = 0;
  uint64_t timed_ops = 0;    ///< In the latency pass and the bandwidth pass.
  uint64_t checked_ops = 0;  ///< Those of them that were checked.

  void add(const OpCounts& other);
};

/// What a job has measured so far. Workloads keep it up to date, so that it tells something after a failure.
struct Measurement {
  std::vector<OpCounts> op_counts;
  /// Of the bandwidth pass, once it has finished: a window that all threads and both directions share.
  std::optional<double> seconds;
  Time ended;  ///< When that window closed.
  Gaps gaps;
  Histogram latency;  ///< Ticks for a round trip.
  bool ping_pong = false;

  /// Adds the time between two barriers to the bandwidth pass.
  void add_window(Time start, Time end) {
    seconds = seconds.value_or(0) + uctool::seconds(end - start);
    ended = end;
  }
  /// Adds what another thread, or the other direction, did at the same time.
  void merge(const Measurement& other);
};

/// Part `index` of `total` split as evenly as can be.
constexpr uint64_t share(uint64_t total, uint64_t index, uint64_t parts) {
  return total / parts + (index < total % parts ? 1 : 0);
}

}  // namespace uctool
