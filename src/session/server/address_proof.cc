#include "session/server/address_proof.h"

#include "session/rpc/rpc.h"

namespace uctool {
namespace {

constexpr AmId kChallengeId = kUserAmIds - 1;

struct Prove {
  static constexpr const char* kName = "prove";
  using Reply = Done;
};

/// From the server: what came in the last challenge?
struct Recite {
  static constexpr const char* kName = "recite";
  using Reply = uint64_t;
};

void challenge(Peer& peer, Connection& connection) {
  const uint64_t secret = random_word();
  const Iov iov = source_iov(&secret, sizeof secret);
  peer.session().post([&] { return connection.send(Layout::kBcopy, kChallengeId, {}, {&iov, 1}, nullptr); });
  if (call(peer, Recite{}) != secret)
    throw Error(Fault::kCannotStart, "the client is not at the RDMA address that it gave");
}

struct Listener {
  void on_challenge(Endpoint& /*from*/, const Message& message) noexcept {
    if (message.length == sizeof(uint64_t)) heard = load<uint64_t>(message.data);
  }
  std::optional<uint64_t> heard;
};

}  // namespace

void doubt_addresses(Peer& peer) {
  peer.only_request = Prove::kName;
  serve<Prove>(peer.session(), [](Peer& client, const Prove&) {
    client.only_request = "recite's reply";
    for (const auto& connection : client.connections) challenge(client, *connection);
    client.only_request.reset();
  });
}

void prove_addresses(Peer& peer) {
  Session& session = peer.session();
  const auto listener = std::make_shared<Listener>();
  session.iface().set_handler(kChallengeId, AmHandler::of<&Listener::on_challenge>(*listener));
  serve<Recite>(session, [&session, listener](Peer&, const Recite&) {
    session.wait([&] { return listener->heard.has_value(); });
    return *std::exchange(listener->heard, std::nullopt);
  });
  call(peer, Prove{});
  session.iface().set_handler(kChallengeId, {});
}

}  // namespace uctool
