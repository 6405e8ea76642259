#pragma once

#include <cstdint>

#include "session/session.h"

namespace uctool {

/// How fast a thread can check operations without slowing the traffic that it also serves.
///
/// It may always spend a small share of its time. Beyond that it may use time in which it would only wait,
/// provided that it waits for most of the time and that no other thread wants its CPU.
class CheckBudget {
 public:
  /// `may_use_idle_time` is false where a check costs the traffic more than this thread's time.
  CheckBudget(const Session& session, bool may_use_idle_time);

  /// Notes what checking took. `ops` may be a part of one.
  void spent(uint64_t ticks, double ops) noexcept;
  /// Whether the cost of a check is still unknown, so that every one should be timed.
  bool learning() const noexcept { return samples_ < kFirstSamples; }
  /// Infinite while it is learning.
  double ops_per_s() noexcept;
  /// Whether checking has had its share of the last few milliseconds.
  bool used_up() noexcept;

 private:
  static constexpr unsigned kFirstSamples = 8;

  /// Works out the share anew, if that is due.
  void update() noexcept;

  const Session& session_;
  bool may_use_idle_time_;
  double seconds_per_tick_;
  double seconds_per_reading_;
  unsigned samples_ = 0;
  double seconds_per_op_ = 0;
  double share_;
  double cpu_shared_ = 0;  ///< The share of the recent time in which the thread did not run.

  // Since the last update.
  Time start_ = Clock::now();
  Duration idle_before_ = session_.idle_time();
  double cpu_before_;
  double checking_ = 0;
};

}  // namespace uctool
