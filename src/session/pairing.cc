#include "session/pairing.h"

#include <fmt/core.h>

#include "session/cpu.h"
#include "session/host_fields.h"
#include "session/rpc/tls_stream.h"
#include "session/server/address_proof.h"

namespace uctool {

/// Raise it with any change to a request or a wire format.
constexpr int kProtocol = 4;

UCTOOL_FIELDS(PathEnd, device, port, gid_index, pkey_index, mtu, global, sl, traffic_class, ip, rdma_cm)
UCTOOL_FIELDS(IfaceConfig, transport, path, settings, max_endpoints, tx_depth, memory, peer_memory)

namespace {

/// These fields never change, so that any two versions can tell each other that they differ.
struct Hello {
  static constexpr const char* kName = "hello";
  using Reply = HostFacts;
  int protocol = kProtocol;
  std::string version;
  Duration timeout{};
  bool with_rdma = false;
};
UCTOOL_FIELDS(Hello, protocol, version, timeout, with_rdma)

struct PickCpus {
  static constexpr const char* kName = "pick_cpus";
  using Reply = std::vector<int>;
  uint16_t count = 0;
  std::string device;
  std::vector<int> taken;
};
UCTOOL_FIELDS(PickCpus, count, device, taken)

struct Open {
  static constexpr const char* kName = "open";
  using Reply = std::vector<std::string>;
  IfaceConfig config;
  int cpu = 0;
  std::vector<int> spare_cpus;
  uint64_t run = 0;  ///< The same for every far end of one process.
};
UCTOOL_FIELDS(Open, config, cpu, spare_cpus, run)

struct Connect {
  static constexpr const char* kName = "connect";
  using Reply = std::pair<std::vector<Blob>, bool>;  ///< And whether the addresses must be proved.
  std::vector<Blob> addresses;
};
UCTOOL_FIELDS(Connect, addresses)

struct ReadCounters {
  static constexpr const char* kName = "counters";
  using Reply = Counters;
};

Endpoint& add_connection(Peer& peer) {
  peer.session().keep_alive();  // Thousands of queue pairs take seconds.
  return peer.connections.emplace_back(std::make_unique<Connection>(peer.session().worker()))->endpoint();
}

}  // namespace

FarEnd::FarEnd(Session& session, const Destination& destination) {
  if (destination.in_process) {
    peer_ = &session.add_peer("this process", nullptr);
  } else if (destination.host.empty()) {
    child_ = std::make_unique<Child>(responder_command());
    peer_ = &session.add_peer("the local far end", child_->take_stream());
  } else if (!destination.launcher.empty()) {
    child_ = std::make_unique<Child>(destination.launcher);
    peer_ = &session.add_peer(destination.host, child_->take_stream());
    peer_->remote = true;
    if (destination.may_prompt && isatty(STDIN_FILENO) == 1)
      peer_->extend_first_timeout(std::chrono::minutes(1));
  } else {
    Fd socket = connect_to(destination.address.empty() ? destination.host : destination.address,
                           destination.port, session.timeout());
    peer_ = &session.add_peer(destination.host,
                              connect_tls(std::move(socket), destination.key, session.timeout()));
  }
}

FarEnd::~FarEnd() {
  peer_->leave();
  peer_->session().remove_peer(*peer_);
}

HostFacts FarEnd::greet(bool with_rdma) const {
  try {
    return call(peer(), Hello{kProtocol, version(), peer().session().timeout(), with_rdma});
  } catch (Error& error) {
    if (error.fault != Fault::kBroke) throw;
    error.fault = Fault::kCannotStart;
    if (peer().remote)
      error.remedy =
          "see that ssh logs in and prints nothing, and that uctool is there, or give --remote-path";
    throw;
  }
}

std::vector<int> FarEnd::pick_cpus(size_t count, const std::string& device,
                                   const std::vector<int>& taken) const {
  std::vector<int> cpus = call(peer(), PickCpus{static_cast<uint16_t>(count), device, taken});
  cpus.resize(count);
  return cpus;
}

std::vector<std::string> FarEnd::join(const IfaceConfig& own, const PathEnd& far_path, uint32_t count,
                                      int cpu, const std::vector<int>& spare_cpus) const {
  static const uint64_t run = random_word();
  const IfaceConfig far{own.transport, far_path,        own.settings, count,
                        own.tx_depth,  own.peer_memory, own.memory};
  std::optional<Peer::Ticket> ticket;
  if (!peer().loopback()) ticket = ask(peer(), Open{far, cpu, spare_cpus, run});
  if (!peer().session().is_open()) peer().session().open(own);
  Open::Reply notes = ticket ? await<Open>(peer(), *ticket) : Open::Reply();
  connect(count);
  return notes;
}

void FarEnd::connect(uint32_t count) const {
  const size_t first = peer().connections.size();
  Connect request;
  for (uint32_t i = 0; i < count; ++i) request.addresses.push_back(add_connection(peer()).address());
  auto [addresses, doubted] =
      peer().loopback() ? Connect::Reply{request.addresses, false} : call(peer(), request);
  addresses.resize(count);
  for (uint32_t i = 0; i < count; ++i) {
    peer().session().keep_alive();
    peer().connections[first + i]->endpoint().connect(addresses[i]);
  }
  peer().session().flush(peer());  // Where connect() only starts a connection, this waits for it.
  if (doubted) prove_addresses(peer());
}

Counters FarEnd::counters() const { return call(peer(), ReadCounters{}); }

void serve_pairing(Session& session) {
  serve<ReadCounters>(session, [&session](Peer&, const ReadCounters&) {
    Counters counters = session.iface().counters();
    if (const ClientContext* client_context = session.client_context)
      counters[kOverlapsCounter] = client_context->quotas.overlaps(client_context->slot);
    return counters;
  });
  serve<Hello>(session, [&session](Peer& peer, const Hello& hello) {
    if (hello.protocol != kProtocol) {
      throw Error(Fault::kCannotStart,
                  fmt::format("it runs uctool {} with protocol {}, and the client {} with protocol {}",
                              version(), kProtocol, hello.version, hello.protocol),
                  "install the same version at both ends");
    }
    session.set_timeout(
        std::clamp<Duration>(hello.timeout, std::chrono::milliseconds(1), std::chrono::hours(24)));
    return peer.own_facts(hello.with_rdma);
  });
  serve<PickCpus>(session, [](Peer&, const PickCpus& request) {
    return pick_cpus(request.count, request.device, request.taken);
  });
  serve<Open>(session, [&session](Peer&, const Open& request) {
    pin_thread(request.cpu);  // First, so that the queues are allocated on this CPU's node.
    IfaceConfig config = request.config;
    if (const ClientContext* client_context = session.client_context) {
      client_context->quotas.open_iface(client_context->slot, request.run, config);
      if (!client_context->trusted) config.path.only_peer = client_context->address;
    }
    session.open(config);
    session.spare_cpus = request.spare_cpus;
    if (session.spare_cpus.size() > Session::kMaxSpareCpus) session.spare_cpus.resize(Session::kMaxSpareCpus);
    return session.iface().notes();
  });
  serve<Connect>(session, [](Peer& peer, const Connect& request) {
    std::vector<Blob> addresses;
    for (const Blob& address : request.addresses) {
      Endpoint& endpoint = add_connection(peer);
      endpoint.connect(address);  // Connecting before address() makes this end the passive side.
      addresses.push_back(endpoint.address());
    }
    const PathEnd& path = peer.session().iface().config().path;
    const bool doubted = !path.only_peer.empty() && path.port != 0;
    if (doubted) doubt_addresses(peer);
    return Connect::Reply{addresses, doubted};
  });
}

}  // namespace uctool
