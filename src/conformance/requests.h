#pragma once

#include "bench/run/node.h"
#include "conformance/contention.h"

// What scenarios ask of a far end, beyond what the workloads do.
namespace uctool::conformance {

void serve_requests(Node& node);

/// Moves the peer's last connection to Node::loose_connections at both ends, so that its failure ends neither
/// session.
Connection& loosen_connection(Node& node, Peer& peer);

/// Has the far end's process exit at once, with no goodbye and no clean-up.
void tell_to_die(Peer& peer);

/// Has the peer run contend() towards this end. It starts once this end has called Peer::rendezvous().
Peer::Ticket ask_to_contend(Peer& peer, const Contender& contender);
Contribution await_contribution(Peer& peer, Peer::Ticket ticket);

}  // namespace uctool::conformance
