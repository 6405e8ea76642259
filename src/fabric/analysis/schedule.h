#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

// Who sends to whom, and when.
namespace uctool::fabric {

/// An index in the list of hosts.
using Host = uint16_t;
inline constexpr size_t kMaxHosts = 16384;
inline constexpr size_t kMaxHostsForAllPairs = 4096;
inline constexpr uint32_t kMaxPartners = 1024;

/// One direction of a pair.
struct Flow {
  Host source = 0;
  Host target = 0;

  Host other(Host host) const { return host == source ? target : source; }
  auto operator<=>(const Flow&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
};

enum class Pattern : uint8_t { kAll, kQuick, kIncast, kBisection };
inline constexpr std::array<std::string_view, 4> kPatternNames = {"all", "quick", "incast", "bisection"};

/// Whether the point of the pattern is that its flows compete.
constexpr bool loads(Pattern pattern) { return pattern >= Pattern::kIncast; }

/// Flows that run at once. No host sends two, and only in an incast does one receive two.
struct Wave {
  uint32_t round = 0;  ///< From 1. A round of pairs is two waves: there, and back.
  std::vector<Flow> flows;
};

/// `partners` is for each host, and Pattern::kAll ignores it.
size_t count_rounds(Pattern pattern, size_t hosts, size_t partners);
/// The pattern's waves, in order. No flow comes twice.
std::vector<Wave> schedule(Pattern pattern, size_t hosts, size_t partners);

}  // namespace uctool::fabric
