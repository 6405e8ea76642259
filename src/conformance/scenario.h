#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "transport/registry.h"

namespace uctool::conformance {

class Fixture;

/// The transports on which a scenario makes sense.
struct Scope {
  std::string_view name;
  bool (*includes)(const TransportInfo&);
};

/// The far ends that a scenario starts with.
struct PeerSetup {
  uint32_t peers = 1;
  uint32_t connections = 1;  ///< To each.
  uint32_t depth = 128;
  bool loopback = false;  ///< The peer is this end, and each endpoint is connected to itself.
};

/// What a counter must show for the scenario to have used the mechanism that it names.
struct CounterRule {
  enum Rule : uint8_t {
    kRises,  ///< While the scenario runs: what the interface did as it opened does not count.
    kSet,
    kZero,
  };
  enum Ends : uint8_t { kBoth, kHere, kThere };

  std::string_view counter;
  Rule rule = kRises;
  Ends ends = kBoth;
  const Scope* only_on = nullptr;
};

struct Scenario {
  std::string_view name;
  const Scope& scope;
  std::string_view proves;
  void (*body)(Fixture&);  ///< Throws an Error unless all is well.
  PeerSetup setup{};
  /// KEY=VALUE, separated by spaces. They override the user's, on the transports that obey them.
  std::string_view settings{};
  std::vector<CounterRule> evidence{};
};

std::span<const Scenario> scenarios();

}  // namespace uctool::conformance
