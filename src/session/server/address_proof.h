#pragma once

#include "session/session.h"

// An InfiniBand address cannot be matched with the control connection's. So a server that asks for no key
// sends one small random message to each address that a client gives, one connection at a time, and does
// nothing else until the client has said what was in it.
namespace uctool {

/// At the server: refuses every request of the peer but its proof.
void doubt_addresses(Peer& peer);
/// At the client, once its connections are made: answers the server's challenges.
void prove_addresses(Peer& peer);

}  // namespace uctool
