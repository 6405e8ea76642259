#pragma once

#include <array>

#include "diagnose/counters.h"
#include "diagnose/examine.h"
#include "diagnose/placement.h"
#include "transport/core/config.h"

// What src/diagnose reads, at a peer. The peer must have been greeted, but needs no open interface.
namespace uctool {

class Peer;
class Session;

/// Runs examine() at the peer.
Findings examine_peer(Peer& peer, const Scope& scope = {});
/// Runs read_port_counters() at the peer. With port 0 it asks nothing.
PortCounters peer_port_counters(Peer& peer, const std::string& device, uint8_t port);
/// The counters of a path's ports, here and there, read at the same time.
std::array<PortCounters, 2> path_counters(Peer& peer, const std::array<PathEnd, 2>& ends);
/// read_placement() for a path's devices, here and there.
std::array<Placement, 2> path_placements(Peer& peer, const std::array<PathEnd, 2>& ends);

void serve_examination(Session& session);

}  // namespace uctool
