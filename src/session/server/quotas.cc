#include "session/server/quotas.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"

namespace uctool {

uint64_t ServerLimits::half_of_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2);
}

Quotas::Quotas(const ServerLimits& limits) : limits_(limits), slots_(share_with_children<ClientSlots>()) {}

std::optional<size_t> Quotas::take_slot() {
  for (size_t slot = 0; slot < limits_.clients; ++slot) {
    if (!(*slots_)[slot].taken.exchange(true)) return slot;
  }
  return std::nullopt;
}

void Quotas::free_slot(size_t slot) {
  refund_all(slot);
  (*slots_)[slot].taken = false;
}

void Quotas::refund_all(size_t slot) noexcept {
  ClientSlot& freed = (*slots_)[slot];
  freed.device = freed.memory = freed.qps = freed.overlaps = 0;
}

bool Quotas::add(size_t slot, std::atomic<uint64_t> ClientSlot::*share, uint64_t amount, uint64_t limit) {
  if (amount > limit) return false;
  // Claim first and look afterwards, so that two clients at once cannot both slip under the limit.
  (*slots_)[slot].*share += amount;
  uint64_t total = 0;
  for (size_t other = 0; other < limits_.clients; ++other) total += (*slots_)[other].*share;
  if (total > limit) (*slots_)[slot].*share -= amount;
  return total <= limit;
}

void Quotas::charge_memory(size_t slot, uint64_t bytes) {
  if (add(slot, &ClientSlot::memory, bytes, limits_.memory)) return;
  throw Error(Fault::kCannotStart,
              fmt::format("{} more bytes would take the server past its limit of {} MiB for all clients",
                          bytes, limits_.memory >> 20),
              "use a smaller size or depth, or start the server with a larger --max-memory");
}

void Quotas::refund_memory(size_t slot, uint64_t bytes) noexcept { (*slots_)[slot].memory -= bytes; }

void Quotas::charge_qps(size_t slot, uint64_t count) {
  if (add(slot, &ClientSlot::qps, count, limits_.qps)) return;
  throw Error(Fault::kCannotStart,
              fmt::format("{} more queue pairs would take the server past its limit of {} for all clients",
                          count, limits_.qps),
              "use fewer, or start the server with a larger --max-qps");
}

void Quotas::open_iface(size_t slot, uint64_t run, const IfaceConfig& config) {
  charge_qps(slot, config.max_endpoints);
  const PathEnd& path = config.path;
  const std::string device =
      path.device.empty() ? config.transport + path.ip : path.device + ":" + std::to_string(path.port);
  (*slots_)[slot].run = run;
  (*slots_)[slot].device = std::hash<std::string>()(device) | 1;
  note_neighbours(slot);
}

void Quotas::note_neighbours(size_t slot) {
  ClientSlot& own = (*slots_)[slot];
  for (size_t other = 0; other < limits_.clients; ++other) {
    ClientSlot& neighbour = (*slots_)[other];
    if (own.device == 0 || neighbour.device != own.device || neighbour.run == own.run) continue;
    ++own.overlaps;
    ++neighbour.overlaps;
  }
}

uint64_t Quotas::overlaps(size_t slot) {
  note_neighbours(slot);
  return (*slots_)[slot].overlaps;
}

}  // namespace uctool
