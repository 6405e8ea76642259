#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "bench/run/job.h"

namespace uctool {

/// Counts what has arrived in one thread's passes, for another thread to show, and notes the gaps.
class Meter {
 public:
  enum Kind : uint8_t { kWarmUp, kCheck, kLatency, kBandwidth };
  static constexpr std::array<const char*, 4> kKindNames = {"warm-up", "checking", "latency", "bandwidth"};

  struct Snapshot {
    Kind kind = kWarmUp;
    RunLimit limit;
    Time start;
    std::optional<Time> end;
    uint64_t ops = 0;
    uint64_t bytes = 0;
    Duration paused{};
  };

  /// Starts a pass whose traffic is spread over `qps` QPs.
  void begin(Kind kind, RunLimit limit, uint64_t qps);
  void end();
  /// Between these the pass sends nothing, on purpose.
  void pause();
  void resume();

  /// Counts arrivals. `now` may be a little old.
  void add(uint64_t ops, uint64_t bytes, Time now) noexcept {
    ops_.store(ops_.load(std::memory_order_relaxed) + ops, std::memory_order_relaxed);
    bytes_.store(bytes_.load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
    if (now <= last_arrival_) return;
    arrivals_.add(now - last_arrival_, ops);
    last_arrival_ = now;
  }
  /// Counts as arrived whatever of these totals has not been counted yet.
  void raise_to(uint64_t ops, uint64_t bytes, Time now) noexcept {
    const uint64_t counted = ops_.load(std::memory_order_relaxed);
    if (ops > counted) add(ops - counted, bytes - bytes_.load(std::memory_order_relaxed), now);
  }
  /// The longest gaps of the passes that have ended since the last call.
  Gaps take_gaps() { return std::exchange(gaps_, {}); }
  /// How many latency and bandwidth passes have begun.
  uint64_t passes_with_figures() const { return passes_with_figures_; }

  // For any thread.
  Snapshot current() const;
  /// The bandwidth pass, running or ended, since forget_timed().
  std::optional<Snapshot> timed() const;
  void forget_timed();

 private:
  /// Waits of one kind, within one pass.
  struct Waits {
    uint64_t count = 0;
    Duration total{};
    Duration longest{};
    uint64_t ops_after_longest = 0;

    void add(Duration wait, uint64_t ops) noexcept {
      ++count;
      total += wait;
      if (wait <= longest) return;
      longest = wait;
      ops_after_longest = ops;
    }
    /// The longest wait if it is over ten times the usual one, else 0. `ops` arrived in all, on `qps` QPs.
    Duration unusual(uint64_t ops, uint64_t qps) const;
  };

  Snapshot read() const;

  alignas(64) std::atomic<uint64_t> ops_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  Time last_arrival_;
  Waits arrivals_;
  Waits pauses_;
  uint64_t qps_ = 1;
  Gaps gaps_;
  uint64_t passes_with_figures_ = 0;

  alignas(64) mutable std::mutex mutex_;
  Snapshot pass_;
  std::optional<Time> paused_at_;
  bool timing_ = false;
  std::optional<Snapshot> ended_timed_;
};

}  // namespace uctool
