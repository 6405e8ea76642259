#include "bench/timing/meter.h"

namespace uctool {

Duration Meter::Waits::unusual(uint64_t ops, uint64_t qps) const {
  if (count == 0) return {};
  // QPs that share a slow link may all deliver together, so the usual gap is that of one of them.
  const double usual = seconds(total) * static_cast<double>(qps) / static_cast<double>(count);
  // Discount the time that the operations reported together after the gap would take at the mean rate.
  const double lump = seconds(total) * static_cast<double>(ops_after_longest) /
                      static_cast<double>(std::max<uint64_t>(ops, 1));
  return seconds(longest) - lump > 10 * usual ? longest : Duration::zero();
}

void Meter::begin(Kind kind, RunLimit limit, uint64_t qps) {
  const std::lock_guard lock(mutex_);
  last_arrival_ = Clock::now();
  arrivals_ = pauses_ = {};
  qps_ = qps;
  ops_ = bytes_ = 0;
  pass_ = {kind, limit, last_arrival_, std::nullopt};
  paused_at_.reset();
  timing_ = kind == kBandwidth;
  if (kind >= kLatency) ++passes_with_figures_;
}

void Meter::end() {
  const std::lock_guard lock(mutex_);
  const Duration unusual = std::max(arrivals_.unusual(ops_, qps_), pauses_.unusual(0, 1));
  gaps_.add({std::max(arrivals_.longest, unusual), unusual});
  if (!std::exchange(timing_, false)) return;
  ended_timed_ = read();
  ended_timed_->end = Clock::now();
}

void Meter::pause() {
  const std::lock_guard lock(mutex_);
  paused_at_ = Clock::now();
}

void Meter::resume() {
  const std::lock_guard lock(mutex_);
  last_arrival_ = Clock::now();
  const Duration pause = last_arrival_ - std::exchange(paused_at_, std::nullopt).value_or(last_arrival_);
  pauses_.add(pause, 0);
  pass_.paused += pause;
}

Meter::Snapshot Meter::read() const {
  Snapshot snapshot = pass_;
  snapshot.ops = ops_;
  snapshot.bytes = bytes_;
  if (paused_at_) snapshot.paused += Clock::now() - *paused_at_;
  return snapshot;
}

Meter::Snapshot Meter::current() const {
  const std::lock_guard lock(mutex_);
  return read();
}

std::optional<Meter::Snapshot> Meter::timed() const {
  const std::lock_guard lock(mutex_);
  return timing_ ? read() : ended_timed_;
}

void Meter::forget_timed() {
  const std::lock_guard lock(mutex_);
  ended_timed_.reset();
}

}  // namespace uctool
