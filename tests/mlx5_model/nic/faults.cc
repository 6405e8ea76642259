#include "nic/faults.h"

#include <cinttypes>
#include <cstdio>
#include <string_view>

#include "nic/settings.h"

namespace model {
namespace {

constexpr std::array<const char*, static_cast<size_t>(Fault::kCount)> kNames = {
    "flip",          "drop",         "misplace", "atomic-reply", "atomic-drop",
    "masked-atomic", "ignore-fence", "ud-loss",  "ud-dup",       "ud-reorder"};

}  // namespace

Faults::Faults(const std::string& plan) {
  char name[32];
  Schedule schedule;
  int used = 0;
  for (const char* rest = plan.c_str(); std::sscanf(rest, " %31[^:]:%" SCNu64 ":%" SCNu64 "%n", name,
                                                    &schedule.every, &schedule.skip, &used) == 3;
       rest += used) {
    for (size_t i = 0; i < kNames.size(); ++i) {
      if (std::string_view(name) == kNames[i]) schedules_[i] = schedule;
    }
  }
}

bool Faults::in_spell() const {
  const auto age = std::chrono::steady_clock::now() - start_;
  return age >= std::chrono::milliseconds(settings().faults_from_ms) &&
         age < std::chrono::milliseconds(settings().faults_until_ms);
}

bool Faults::hits(Fault fault) {
  const auto index = static_cast<size_t>(fault);
  Schedule& schedule = schedules_[index];
  if (schedule.every == 0 || !in_spell() || ++schedule.seen <= schedule.skip) return false;
  if ((schedule.seen - schedule.skip) % schedule.every != 0) return false;
  explain("fault %s hits eligible operation %" PRIu64, kNames[index], schedule.seen);
  return true;
}

void Faults::choose_damage(Packet& request, bool masked_atomic) {
  if (request.kind == Kind::kAtomic) {
    if (hits(Fault::kAtomicReply)) request.damage = Damage::kWrongReply;
    if (hits(Fault::kAtomicDrop)) request.damage = Damage::kDrop;
    if (masked_atomic && hits(Fault::kMaskedAtomic)) request.damage = Damage::kWrongResult;
    return;
  }
  if (request.length == 0) return;
  if (hits(Fault::kFlip)) {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    explain("the bit is in a %s of %u bytes", request.kind == Kind::kRead ? "read" : "write or send",
            request.length);
    request.damage = Damage::kFlip;
    request.flip_bit = (random_ >> 24) % (uint64_t{request.length} * 8);
  }
  if (hits(Fault::kDrop)) request.damage = Damage::kDrop;
  const bool can_move = request.length > 1 || request.kind == Kind::kWrite || request.kind == Kind::kRead;
  if (can_move && hits(Fault::kMisplace)) request.damage = Damage::kMisplace;
}

void damage_payload(const Packet& request, Bytes payload) {
  if (request.damage == Damage::kFlip) {
    const uint64_t byte = request.flip_bit / 8 - request.offset;
    if (byte < payload.size()) payload[byte] ^= static_cast<uint8_t>(1U << request.flip_bit % 8);
  } else if (request.damage == Damage::kMisplace && request.offset == 0) {
    const size_t block = std::min<size_t>(kMisplaceWholeBelow, payload.size()) / 2;
    uint8_t* middle = payload.data() + payload.size() / 2;
    std::swap_ranges(middle - block, middle, middle);
  }
}

}  // namespace model
