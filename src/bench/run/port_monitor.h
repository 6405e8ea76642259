#pragma once

#include "bench/run/runner.h"

namespace uctool {

/// Reads the counters at both ends during a run, and says what they and the link mean for each row.
class PortMonitor {
 public:
  /// `totals` is ThreadGroup::counters().
  PortMonitor(ThreadGroup& group, const std::array<Counters, 2>& totals);

  /// Whether rows can have a `loss_share`.
  bool counts_loss() const { return loss_share(row_end_, row_end_).has_value(); }
  /// Between rows: reads both ends again.
  void advance(const std::array<Counters, 2>& totals);
  /// Gives a row what changed between the last two readings.
  void add_changes(Result& row) const { add_changes(row, row_start_, row_end_); }
  /// Gives an interval what changed since the one before. While the threads run, it waits `timeout` at most
  /// for a new reading; with none, the interval is the row's last, and ends at the last advance().
  void add_interval_changes(Result& row, std::optional<Duration> timeout);
  /// After a failure, when the far end can no longer be asked: what has changed here.
  std::vector<CounterChange> changes_here() const;
  /// Names the limit of a row that has a low share of the link, and whose `changes` are set.
  void explain(Result& row, Verify verify) const;
  /// Before each row: its first interval counts from the last advance().
  void start_intervals() { interval_start_ = row_end_; }

  RunTrace trace;

 private:
  /// The port's counters and the interfaces' together, local and remote.
  using BothEnds = std::array<PortCounters, 2>;

  static void add_changes(Result& row, const BothEnds& before, const BothEnds& after);
  BothEnds sample(Duration timeout) const;

  ThreadGroup& group_;
  BothEnds row_start_;
  BothEnds row_end_;
  BothEnds interval_start_;
};

}  // namespace uctool
