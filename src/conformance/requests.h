#pragma once

#include "bench/run/node.h"
#include "conformance/contention.h"

// What scenarios ask of a far end, beyond what the workloads do.
namespace uctool::conformance {

void serve_requests(Node& node);

/// Takes the peer's last link out of both sessions' care, so that it may fail and leave them running.
Connection& loosen_link(Node& node, Peer& peer);

/// Has the far end's process exit at once, with no goodbye and no clean-up.
void tell_to_die(Peer& peer);

/// Has the peer run contend() towards this end. It starts once this end has called Peer::rendezvous().
Peer::Ticket ask_to_contend(Peer& peer, const Contender& contender);
Contribution await_contribution(Peer& peer, Peer::Ticket ticket);

}  // namespace uctool::conformance
