#include "bench/registration_cost.h"

#include "base/clock.h"
#include "base/interrupt.h"

namespace uctool {
namespace {

constexpr uint64_t kFewestSamples = 5;
constexpr uint64_t kMostSamples = 1000;
constexpr Duration kTimeForSamples = std::chrono::milliseconds(200);

uint64_t nanoseconds(Duration duration) {
  return static_cast<uint64_t>(std::chrono::duration_cast<std::chrono::nanoseconds>(duration).count());
}

/// Returns the number of chunks.
uint64_t time_once(Registrar& registrar, const Buffer& buffer, Access access, RegistrationTimes& times) {
  const Time start = Clock::now();
  std::optional handle = registrar.register_range(buffer, {buffer.data(), buffer.size()}, access);
  const Time registered = Clock::now();
  const uint64_t chunks = handle->chunks ? handle->chunks->handles.size() : 1;
  handle.reset();
  times.releasing.record(nanoseconds(Clock::now() - registered));
  times.registering.record(nanoseconds(registered - start));
  return chunks;
}

}  // namespace

RegistrationCost time_registration(Registrar& registrar, const RegistrationPlan& plan) {
  RegistrationCost cost;
  const Time deadline = Clock::now() + kTimeForSamples;
  const auto enough = [&](uint64_t taken) {
    if (plan.samples) return taken == *plan.samples;
    return taken == kMostSamples || (taken >= kFewestSamples && Clock::now() >= deadline);
  };
  for (uint64_t taken = 0; !enough(taken); ++taken) {
    throw_if_interrupted();
    const Buffer buffer(plan.size, plan.memory);
    cost.chunks = time_once(registrar, buffer, plan.access, cost.first);
    time_once(registrar, buffer, plan.access, cost.repeat);
  }
  return cost;
}

}  // namespace uctool
