#pragma once

#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "bench/timing/meter.h"
#include "results/result.h"

namespace uctool {

/// How far the pass under way has come.
struct Progress {
  const char* pass;
  double fraction;
  Duration left;

  static Progress of(const Meter::Snapshot& pass, Time now);
};

/// Watches the meters of one row from a thread of its own, so that the timed loops never print.
class Monitor {
 public:
  /// They are called one at a time. Any may be empty.
  struct Hooks {
    std::function<void(const Progress&)> progress;
    /// `whole` is false for a last interval of less than half the length.
    std::function<void(uint64_t number, const Bandwidth&, bool whole)> interval;
    /// One of the above threw, so the row should stop.
    std::function<void()> failed;
  };

  Monitor(std::vector<Meter*> meters, std::optional<Duration> interval, Hooks hooks);

  /// Ends the thread. Throws what a hook threw.
  void stop();
  /// After stop(): reports the last interval, and returns the bandwidth of the worst.
  std::optional<double> finish();

 private:
  /// The sum over the threads, if the first has begun its timed pass.
  std::optional<Meter::Snapshot> timed_pass() const;
  void watch(const std::stop_token& stop);
  /// Returns when to look again.
  Time look();
  void close_interval(const Meter::Snapshot& pass, Time at);

  std::vector<Meter*> meters_;
  std::optional<Duration> interval_;
  Hooks hooks_;
  uint64_t closed_ = 0;
  Meter::Snapshot counted_;  ///< Its `end` is that of the last interval closed.
  std::optional<double> worst_bytes_per_s_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace uctool
