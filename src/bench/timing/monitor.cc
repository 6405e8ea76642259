#include "bench/timing/monitor.h"

#include <condition_variable>

#include "session/cpu.h"

namespace uctool {
namespace {

constexpr Duration kRedraw = std::chrono::milliseconds(200);

}  // namespace

Progress Progress::of(const Meter::Snapshot& pass, Time now) {
  const double spent = seconds(now - pass.start);
  const double fraction =
      std::min(1.0, std::max(static_cast<double>(pass.ops) / static_cast<double>(pass.limit.count),
                             spent / seconds(pass.limit.time)));
  return {Meter::kKindNames.at(pass.kind), fraction, to_duration(spent / std::max(fraction, 1e-9) - spent)};
}

Monitor::Monitor(std::vector<Meter*> meters, std::optional<Duration> interval, Hooks hooks)
    : meters_(std::move(meters)), interval_(interval), hooks_(std::move(hooks)) {
  for (Meter* meter : meters_) meter->forget_timed();
  if (interval_ || hooks_.progress)
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

std::optional<Meter::Snapshot> Monitor::timed_pass() const {
  std::optional<Meter::Snapshot> sum = meters_[0]->timed();
  for (size_t i = 1; sum && i < meters_.size(); ++i) {
    const Meter::Snapshot part = meters_[i]->timed().value_or(Meter::Snapshot{});
    sum->ops += part.ops;
    sum->bytes += part.bytes;
    sum->end = sum->end && part.end ? std::max(sum->end, part.end) : std::nullopt;
  }
  return sum;
}

void Monitor::watch(const std::stop_token& stop) {
  unpin_thread();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  try {
    for (Time next = Clock::now() + std::min(kRedraw, interval_.value_or(kRedraw));
         !never.wait_until(lock, stop, next, [&] { return stop.stop_requested(); });) {
      next = look();
    }
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    if (hooks_.failed) hooks_.failed();
  }
}

Time Monitor::look() {
  const Time now = Clock::now();
  Time next = now + std::min(kRedraw, interval_.value_or(kRedraw));
  if (const auto pass = timed_pass(); interval_ && pass && !pass->end) {
    // Intervals count from the start of the pass, so that a late wake-up does not make them drift.
    const auto beats = [&](Time at) { return (at - pass->start) / *interval_; };
    if (beats(now) > beats(counted_.end.value_or(pass->start))) close_interval(*pass, now);
    next = std::min(next, pass->start + (beats(now) + 1) * *interval_);
  }
  if (hooks_.progress) hooks_.progress(Progress::of(meters_[0]->current(), now));
  return next;
}

void Monitor::close_interval(const Meter::Snapshot& pass, Time at) {
  const Duration length = at - counted_.end.value_or(pass.start) - (pass.paused - counted_.paused);
  const bool whole = length >= *interval_ / 2;
  // Time that was mostly a pause counts towards the next interval.
  if (length <= Duration::zero() || (!whole && !pass.end && pass.paused != counted_.paused)) return;
  const Bandwidth part{pass.ops - counted_.ops, pass.bytes - counted_.bytes, seconds(length)};
  counted_ = pass;
  counted_.end = at;
  if (whole) worst_bytes_per_s_ = std::min(worst_bytes_per_s_.value_or(1e300), part.bytes_per_s());
  hooks_.interval(++closed_, part, whole);
}

void Monitor::stop() {
  thread_ = {};
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

std::optional<double> Monitor::finish() {
  if (const auto pass = timed_pass(); interval_ && pass && pass->end) close_interval(*pass, *pass->end);
  return worst_bytes_per_s_;
}

}  // namespace uctool
