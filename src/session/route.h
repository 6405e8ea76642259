#pragma once

#include <array>
#include <optional>
#include <string>

#include "session/host.h"
#include "transport/core/settings.h"
#include "transport/registry.h"
#include "transport/verbs/device/path.h"

namespace uctool {

/// What the user fixed about how the ends are joined.
struct RouteConstraints {
  std::string transport;  ///< Empty for the best.
  PathOptions path;
  Settings settings;

  /// Whether choose_route() needs the hosts' RDMA facts.
  bool needs_rdma_facts() const { return transport.empty() || find_transport(transport).rdma(); }
};

/// How the ends are joined.
struct Route {
  const TransportInfo* transport = nullptr;
  std::array<HostFacts, 2> hosts;  ///< Here, and at the far end.
  Path path;                       ///< Its ports are empty but on an RDMA transport.

  /// "mlx5_0:1", "eth0", or empty.
  std::string device(size_t end) const {
    return transport->rdma() ? path.ports[end].name() : path.ends[end].device;
  }
  /// The slower port's, if known.
  std::optional<double> link_bits_per_s() const;
};

/// What is named is used or refused, never replaced. With no transport named, an RDMA device at either end
/// rules the others out, so that a dead fabric cannot pass. `peer_name` is for messages.
Route choose_route(const RouteConstraints& requested, const std::array<HostFacts, 2>& hosts,
                   const std::string& peer_name);

}  // namespace uctool
