#pragma once

#include <cstdint>
#include <optional>

#include "bench/timing/histogram.h"
#include "transport/verbs/device/registrar.h"

namespace uctool {

struct RegistrationPlan {
  uint64_t size = 0;
  Access access = Access::kReadWrite;
  Buffer::Kind memory;
  std::optional<uint64_t> samples;  ///< If empty, as many as fit in 0.2 s, from 5 to 1000.
};

/// In nanoseconds.
struct RegistrationTimes {
  Histogram registering;
  Histogram releasing;
};

struct RegistrationCost {
  RegistrationTimes first;   ///< Of a buffer that the device has not seen.
  RegistrationTimes repeat;  ///< Of that buffer again, after its release.
  uint64_t chunks = 1;
};

/// Each sample has a buffer of its own, which is mapped and unmapped outside the timed part.
RegistrationCost time_registration(Registrar& registrar, const RegistrationPlan& plan);

}  // namespace uctool
