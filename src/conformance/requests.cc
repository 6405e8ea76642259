#include "conformance/requests.h"

#include <unistd.h>

#include "session/rpc/rpc.h"

namespace uctool::conformance {

UCTOOL_FIELDS(Contender, key, bytes, index, seed, min_rounds, min_time)
UCTOOL_FIELDS(Contribution, rounds, added, xored, counts_seen, swap_balance, cswap_wins)

namespace {

constexpr const char* kLoosen = "loosen_connection";
constexpr const char* kDie = "die";

struct Contend {
  static constexpr const char* kName = "contend";
  using Reply = Contribution;
  Contender contender;
};
UCTOOL_FIELDS(Contend, contender)

Connection& take_last_connection(Node& node, Peer& peer) {
  if (peer.connections.empty())
    throw Error(Fault::kBroke, "a request names a connection that does not exist");
  Connection& connection = *node.loose_connections.emplace_back(std::move(peer.connections.back()));
  peer.connections.pop_back();
  return connection;
}

}  // namespace

void serve_requests(Node& node) {
  node.session.serve(kLoosen, [&node](Peer& peer, const Json& /*arguments*/) {
    take_last_connection(node, peer);
    return Json();
  });
  node.session.serve(kDie, [](Peer& /*peer*/, const Json& /*arguments*/) -> Json { _exit(0); });
  serve<Contend>(node.session,
                 [](Peer& peer, const Contend& request) { return contend(peer, request.contender); });
}

Connection& loosen_connection(Node& node, Peer& peer) {
  if (!peer.loopback()) peer.await(peer.ask(kLoosen, nullptr));
  return take_last_connection(node, peer);
}

void tell_to_die(Peer& peer) { peer.tell(kDie, nullptr); }

Peer::Ticket ask_to_contend(Peer& peer, const Contender& contender) { return ask(peer, Contend{contender}); }
Contribution await_contribution(Peer& peer, Peer::Ticket ticket) { return await<Contend>(peer, ticket); }

}  // namespace uctool::conformance
