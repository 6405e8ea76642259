#include "session/ledger.h"

#include <fmt/core.h>
#include <unistd.h>

#include "transport/core/error.h"

namespace uctool {

uint64_t ServerLimits::half_of_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2);
}

Ledger::Ledger(const ServerLimits& limits) : limits_(limits), seats_(share_with_children<Seats>()) {}

std::optional<size_t> Ledger::take_seat() {
  for (size_t seat = 0; seat < limits_.clients; ++seat) {
    if (!(*seats_)[seat].taken.exchange(true)) return seat;
  }
  return std::nullopt;
}

void Ledger::free_seat(size_t seat) {
  refund_all(seat);
  (*seats_)[seat].taken = false;
}

void Ledger::refund_all(size_t seat) noexcept {
  Seat& freed = (*seats_)[seat];
  freed.device = freed.memory = freed.qps = freed.overlaps = 0;
}

bool Ledger::add(size_t seat, std::atomic<uint64_t> Seat::*share, uint64_t amount, uint64_t limit) {
  if (amount > limit) return false;
  // Claim first and look afterwards, so that two clients at once cannot both slip under the limit.
  (*seats_)[seat].*share += amount;
  uint64_t total = 0;
  for (size_t other = 0; other < limits_.clients; ++other) total += (*seats_)[other].*share;
  if (total > limit) (*seats_)[seat].*share -= amount;
  return total <= limit;
}

void Ledger::charge_memory(size_t seat, uint64_t bytes) {
  if (add(seat, &Seat::memory, bytes, limits_.memory)) return;
  throw Error(Fault::kCannotStart,
              fmt::format("{} more bytes would take the server past its limit of {} MiB for all clients",
                          bytes, limits_.memory >> 20),
              "use a smaller size or depth, or start the server with a larger --max-memory");
}

void Ledger::refund_memory(size_t seat, uint64_t bytes) noexcept { (*seats_)[seat].memory -= bytes; }

void Ledger::charge_qps(size_t seat, uint64_t count) {
  if (add(seat, &Seat::qps, count, limits_.qps)) return;
  throw Error(Fault::kCannotStart,
              fmt::format("{} more queue pairs would take the server past its limit of {} for all clients",
                          count, limits_.qps),
              "use fewer, or start the server with a larger --max-qps");
}

void Ledger::open_iface(size_t seat, uint64_t run, const IfaceConfig& config) {
  charge_qps(seat, config.max_endpoints);
  const PathEnd& path = config.path;
  const std::string device =
      path.device.empty() ? config.transport + path.ip : path.device + ":" + std::to_string(path.port);
  (*seats_)[seat].run = run;
  (*seats_)[seat].device = std::hash<std::string>()(device) | 1;
  note_neighbours(seat);
}

void Ledger::note_neighbours(size_t seat) {
  Seat& own = (*seats_)[seat];
  for (size_t other = 0; other < limits_.clients; ++other) {
    Seat& neighbour = (*seats_)[other];
    if (own.device == 0 || neighbour.device != own.device || neighbour.run == own.run) continue;
    ++own.overlaps;
    ++neighbour.overlaps;
  }
}

uint64_t Ledger::overlaps(size_t seat) {
  note_neighbours(seat);
  return (*seats_)[seat].overlaps;
}

}  // namespace uctool
