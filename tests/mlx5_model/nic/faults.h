// Planted faults: which operations are hit, and what happens to a payload.
#pragma once

#include <array>
#include <chrono>
#include <string>

#include "nic/bytes.h"
#include "nic/packet.h"

namespace model {

enum class Fault : uint8_t {
  kFlip,
  kDrop,
  kMisplace,
  kAtomicReply,
  kAtomicDrop,
  kMaskedAtomic,
  kIgnoreFence,
  kUdLoss,
  kUdDup,
  kUdReorder,
  kCount,
};

// Counts, for each kind of fault, the eligible operations that this process initiates.
class Faults {
 public:
  // `plan` holds words of the form KIND:EVERY:SKIP.
  explicit Faults(const std::string& plan);

  // Counts one eligible operation, and tells whether the fault hits it.
  bool hits(Fault fault);

  // Marks a new request with the damage that is due, if any.
  void choose_damage(Packet& request, bool masked_atomic);

 private:
  struct Schedule {
    uint64_t every = 0;
    uint64_t skip = 0;
    uint64_t seen = 0;
  };

  bool in_spell() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::array<Schedule, static_cast<size_t>(Fault::kCount)> schedules_;
  uint64_t random_ = 1;
};

// A misplaced write or read shorter than this moves as a whole; in anything else two blocks change places.
inline constexpr uint32_t kMisplaceWholeBelow = 128;

// Applies a flip or a misplacement to the chunk of the message that `request` describes.
void damage_payload(const Packet& request, Bytes payload);

}  // namespace model
