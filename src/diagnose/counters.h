#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/sysfs.h"

// The port and driver counters that tell of trouble, and what their changes mean.
namespace uctool {

/// What a counter's rise means, from the gravest to the mildest.
enum class Trouble : uint8_t { kLinkFlap, kBadSignal, kGaveUp, kLoss, kFiltered, kNoBuffer, kCongestion };

struct TroubleInfo {
  std::string_view name;
  std::string_view advice;
};
const TroubleInfo& about(Trouble trouble);

struct CounterInfo {
  std::string_view name;
  Trouble trouble;
  /// The width of a counter in the port's `counters` folder, which saturates. 0 for one in `hw_counters`.
  unsigned bits = 0;

  bool stuck_at(uint64_t value) const { return bits != 0 && value == (uint64_t{1} << bits) - 1; }
};
std::span<const CounterInfo> counter_table();

/// Raw values by name. What is absent or unreadable is left out.
using PortCounters = std::map<std::string, uint64_t>;

/// Reads the counters of counter_table(), and the count of packets sent, from a port's folder.
PortCounters read_port_counters(const Sysfs& port);
/// The same on this host, having waited the 10 ms or so for which the kernel caches them. With port 0, which
/// is how transports without a device have it, it reads nothing and returns at once.
PortCounters read_port_counters(const std::string& device, uint8_t port);

struct CounterChange {
  std::string name;
  Trouble trouble = Trouble::kLoss;
  uint64_t rise = 0;
  bool at_least = false;  ///< It filled up, wrapped or was reset, so the true rise may be larger.
};

/// The counters that rose, the gravest first. It takes Iface::counters() too, for tcp's retransmissions.
std::vector<CounterChange> counter_changes(const PortCounters& before, const PortCounters& after);
/// The share of the packets that two ends sent which were lost; empty unless both count their packets.
std::optional<double> loss_share(const std::array<PortCounters, 2>& before,
                                 const std::array<PortCounters, 2>& after);
/// The counters that are full, and so can show no change.
std::vector<std::string> stuck_counters(const PortCounters& counters);
/// "packet loss (packet_seq_err +3, duplicate_request +1), congestion (np_cnp_sent +9)", or "".
std::string describe(const std::vector<CounterChange>& changes);

}  // namespace uctool
