#include "bench/verify/check_budget.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "bench/timing/ticks.h"

namespace uctool {
namespace {

constexpr double kAlwaysAllowed = 0.02;
/// Where a check costs the traffic more than its own time, or the CPU is shared, checking gets this smaller
/// share once it covers kEnoughOpsPerS: enough to catch, within a second, a fault in one operation of 1000.
constexpr double kAllowedIfCostly = 0.005;
constexpr double kEnoughOpsPerS = 10e3;
constexpr Duration kUpdateEvery = std::chrono::milliseconds(4);

double thread_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

CheckBudget::CheckBudget(const Session& session, bool may_use_idle_time)
    : session_(session),
      may_use_idle_time_(may_use_idle_time),
      seconds_per_tick_(nanoseconds_per_tick() * 1e-9),
      seconds_per_reading_(nanoseconds_per_reading() * 1e-9),
      share_(kAlwaysAllowed),
      cpu_before_(thread_cpu_seconds()) {}

void CheckBudget::spent(uint64_t ticks, double ops) noexcept {
  const double time = std::max(static_cast<double>(ticks) * seconds_per_tick_ - seconds_per_reading_, 2e-9);
  checking_ += time;
  // Any one sample may hold an interrupt or another thread's time slice, so none counts for much.
  const double sample = time / ops;
  if (learning()) {
    seconds_per_op_ = samples_++ == 0 ? sample : std::min(seconds_per_op_, sample);
  } else {
    seconds_per_op_ += (std::min(sample, 4 * seconds_per_op_ + 1e-9) - seconds_per_op_) / 16;
  }
}

void CheckBudget::update() noexcept {
  if (session_.now() - start_ < kUpdateEvery) return;
  const double cpu = may_use_idle_time_ ? thread_cpu_seconds() : 0;
  const Time now = Clock::now();
  const double elapsed = seconds(now - std::exchange(start_, now));
  const double idle = seconds(session_.idle_time() - std::exchange(idle_before_, session_.idle_time()));
  const double others = elapsed - (cpu - std::exchange(cpu_before_, cpu));
  const double free = (idle + std::exchange(checking_, 0) - 4 * others) / elapsed;
  const double spare = may_use_idle_time_ ? std::clamp(2 * free - 1, 0.0, 1.0) : 0;
  cpu_shared_ += (others / elapsed - cpu_shared_) / 4;
  share_ = (share_ + kAlwaysAllowed + spare) / 2;
}

double CheckBudget::ops_per_s() noexcept {
  update();
  if (learning()) return INFINITY;
  const double rate = share_ / seconds_per_op_;
  return may_use_idle_time_ && cpu_shared_ < 0.2
             ? rate
             : std::max(std::min(rate, kEnoughOpsPerS), kAllowedIfCostly / seconds_per_op_);
}

bool CheckBudget::used_up() noexcept {
  update();
  return checking_ > share_ * seconds(kUpdateEvery);
}

}  // namespace uctool
