#include "transport/verbs/rc/cm_connection.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <tuple>

#include "base/inet.h"
#include "transport/verbs/device/facts.h"
#include "transport/verbs/rc/rc_states.h"

namespace uctool {
namespace {

constexpr int kResolveMilliseconds = 4000;
/// The longest silence while connections are being made.
constexpr std::chrono::seconds kTimeout{8};

/// The addresses of this host that may be the port's, best first: on RoCE that of the chosen GID; then the
/// control connection's; then routable before link-local, and IPv4 before IPv6.
std::vector<inet::SocketAddress> candidate_addresses(const Device& device) {
  ifaddrs* first = nullptr;
  check_system(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> all(first, freeifaddrs);
  std::vector<inet::SocketAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) continue;
    addresses.push_back(inet::socket_address(inet::ip_of(address), 0, inet::scope_of(address)));
  }
  const auto rank = [&](const inet::SocketAddress& address) {
    const inet::Ip ip = inet::ip_of(&address.any);
    return std::tuple{ip == load<inet::Ip>(device.address().gid), inet::text(ip) == device.path().ip,
                      !GidFacts{.address = ip}.link_local(), inet::is_v4(ip)};
  };
  std::stable_sort(
      addresses.begin(), addresses.end(),
      [&](const inet::SocketAddress& a, const inet::SocketAddress& b) { return rank(a) > rank(b); });
  return addresses;
}

/// Throws if PathEnd::only_peer forbids that address. Device::route_to() makes the check, on a GID of equal
/// form.
void check_allowed(const Device& device, const inet::Ip& peer) {
  PortAddress port{};
  store(port.gid, peer);
  (void)device.route_to(port);
}

}  // namespace

void CmDelete::operator()(rdma_cm_id* id) const noexcept { rdma_destroy_id(id); }
void CmDelete::operator()(rdma_event_channel* channel) const noexcept { rdma_destroy_event_channel(channel); }

CmListener::CmListener(const ReliableIface& iface) : iface_(iface), channel_(rdma_create_event_channel()) {
  if (!channel_) {
    throw unsupported(
        fmt::format("there is no RDMA connection manager: {}", call_failed("opening it").what()),
        "load the kernel module rdma_ucm");
  }
  check_system(fcntl(channel_->fd, F_SETFL, O_NONBLOCK), "fcntl");
  id_ = bind(nullptr);
  check_system(rdma_listen(id_.get(), static_cast<int>(kMaxEndpoints)), "rdma_listen");
}

/// Tries each address in turn, since only rdma_bind_addr tells which RDMA port one belongs to.
CmId CmListener::bind(const CmAddress* like) const {
  const PathEnd& path = iface_.config().path;
  for (inet::SocketAddress address : candidate_addresses(iface_.device())) {
    if (like != nullptr && inet::is_v4(like->ip) != (address.any.sa_family == AF_INET)) continue;
    rdma_cm_id* made = nullptr;
    check_system(rdma_create_id(channel_.get(), &made, nullptr, RDMA_PS_TCP), "rdma_create_id");
    CmId id(made);
    if (rdma_bind_addr(made, &address.any) != 0 || made->verbs == nullptr ||
        path.device != ibv_get_device_name(made->verbs->device) || made->port_num != path.port) {
      continue;
    }
    if (uint8_t tos = path.traffic_class; tos != 0) {
      check_system(rdma_set_option(made, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos),
                   "rdma_set_option");
    }
    return id;
  }
  throw Error(Fault::kCannotStart,
              fmt::format("rdma_cm needs an IP address on {}:{}{}, and it has none", path.device, path.port,
                          like != nullptr ? " that can reach " + inet::text(like->ip) : ""),
              "give its network interface an address; on InfiniBand that is the IPoIB interface");
}

void CmListener::extend_deadline() noexcept { deadline_ = Clock::now() + kTimeout; }

unsigned CmListener::poll() noexcept {
  unsigned events = 0;
  for (rdma_cm_event* event = nullptr;
       events < ReliableIface::kPollBatch && rdma_get_cm_event(channel_.get(), &event) == 0; ++events) {
    const rdma_cm_event copy = *event;
    const bool request = copy.event == RDMA_CM_EVENT_CONNECT_REQUEST;
    const bool has_token = request && copy.param.conn.private_data_len >= sizeof(uint64_t);
    const uint64_t token = has_token ? load<uint64_t>(copy.param.conn.private_data) : 0;
    rdma_ack_cm_event(event);  // Before handling it, since rdma_destroy_id waits for the ack.
    if (request) {
      on_request(CmId(copy.id), token);
    } else if (copy.id->context != nullptr) {
      static_cast<CmConnection*>(copy.id->context)->on_event(copy.event, copy.status);
    }
  }
  if (events == 0 && busy() && Clock::now() > deadline_) {
    for (const auto& [token, connection] : connections_) {
      if (connection->pending_) connection->give_up(fmt::format("no answer for {} s", kTimeout.count()));
    }
  }
  return events;
}

void CmListener::on_request(CmId id, uint64_t token) noexcept {
  const auto found = connections_.find(token);
  if (found == connections_.end() || found->second->id_ || failed(found->second->tracker_.owner->status())) {
    rdma_reject(id.get(), nullptr, 0);
    return;
  }
  CmConnection& connection = *found->second;
  id->context = &connection;
  connection.id_ = std::move(id);
  // Before start() this does nothing; start() accepts.
  connection.on_event(RDMA_CM_EVENT_CONNECT_REQUEST, 0);
}

CmConnection::CmConnection(CmListener& listener, ibv_qp* qp, SendTracker& tracker)
    : listener_(listener),
      qp_(qp),
      tracker_(tracker),
      address_{inet::ip_of(rdma_get_local_addr(listener.id_.get())),
               ntohs(rdma_get_src_port(listener.id_.get())), random_word() | 1} {
  listener_.connections_[address_.token] = this;
}

CmConnection::~CmConnection() {
  finish();
  listener_.connections_.erase(address_.token);
}

bool CmConnection::start(const CmAddress& peer, const ReliableAddress& own_facts,
                         const ReliableAddress& peer_facts) {
  const Device& device = listener_.iface_.device();
  if (peer.token == address_.token) {
    if (!device.limits().iwarp) return false;
    throw unsupported("on iWARP an endpoint cannot be connected to itself");
  }
  check_allowed(device, peer.ip);
  peer_ = peer;
  reads_served_ = static_cast<uint8_t>(own_facts.max_reads);
  reads_asked_ = reads_at_once(device, peer_facts.max_reads);
  tracker_.set_open(false);
  pending_ = true;
  ++listener_.pending_;
  listener_.extend_deadline();
  if (id_) {
    send_request_or_reply(/*request=*/false);
  } else if (address_.token < peer.token) {
    id_ = listener_.bind(&peer);
    id_->context = this;
    const uint32_t scope = inet::is_v4(peer.ip) ? 0 : id_->route.addr.src_sin6.sin6_scope_id;
    inet::SocketAddress to = inet::socket_address(peer.ip, static_cast<uint16_t>(peer.port), scope);
    check_system(rdma_resolve_addr(id_.get(), nullptr, &to.any, kResolveMilliseconds), "rdma_resolve_addr");
  }
  return true;
}

/// Once a connection is established, its loss shows in CQEs, as it does without rdma_cm.
void CmConnection::on_event(int type, int status) noexcept {
  if (type == RDMA_CM_EVENT_DISCONNECTED) rdma_disconnect(id_.get());
  if (!pending_) return;
  listener_.extend_deadline();
  try {
    step(type, status);
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void CmConnection::step(int type, int status) {
  switch (type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      check_system(rdma_resolve_route(id_.get(), kResolveMilliseconds), "rdma_resolve_route");
      return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return send_request_or_reply(/*request=*/true);
    case RDMA_CM_EVENT_CONNECT_REQUEST: return send_request_or_reply(/*request=*/false);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:  // Not on iWARP, where the kernel moves the QP.
      for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) move_to(state);
      check_system(rdma_establish(id_.get()), "rdma_establish");
      [[fallthrough]];
    case RDMA_CM_EVENT_ESTABLISHED:
      ++listener_.established_;
      tracker_.set_open(true);
      return finish();
    default:
      give_up(fmt::format("{}, status {}", rdma_event_str(static_cast<rdma_cm_event_type>(type)), status));
  }
}

void CmConnection::send_request_or_reply(bool request) {
  rdma_conn_param parameters{};
  parameters.responder_resources = reads_served_;
  parameters.initiator_depth = reads_asked_;
  parameters.retry_count = parameters.rnr_retry_count = 7;  // move_to() sets the real counts.
  parameters.srq = 1;
  parameters.qp_num = qp_->qp_num;
  move_to(IBV_QPS_INIT);
  if (request) {
    parameters.private_data = &peer_.token;
    parameters.private_data_len = sizeof peer_.token;
    check_system(rdma_connect(id_.get(), &parameters), "rdma_connect");
    return;
  }
  check_allowed(listener_.iface_.device(), inet::ip_of(rdma_get_peer_addr(id_.get())));
  move_to(IBV_QPS_RTR);
  move_to(IBV_QPS_RTS);
  check_system(rdma_accept(id_.get(), &parameters), "rdma_accept");
}

/// Modifies the QP by hand, since a QP that librdmacm manages must be in librdmacm's own device context.
void CmConnection::move_to(ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  int mask = 0;
  check_system(rdma_init_qp_attr(id_.get(), &attributes, &mask), "rdma_init_qp_attr");
  set_timeout_and_retries(listener_.iface_.config().settings, attributes);
  attributes.min_rnr_timer = kRnrTimer;
  attributes.max_dest_rd_atomic = reads_served_;
  attributes.max_rd_atomic = reads_asked_;
  check_verbs(ibv_modify_qp(qp_, &attributes, mask), "ibv_modify_qp");
}

void CmConnection::finish() noexcept {
  if (std::exchange(pending_, false)) --listener_.pending_;
}

void CmConnection::give_up(std::string_view why) noexcept {
  finish();
  (void)tracker_.owner->fail(Status::kPeerLost,
                             fmt::format("rdma_cm could not connect {} to {}: {}", inet::text(address_.ip),
                                         inet::text(peer_.ip), why),
                             0, Cause::kRdmaCm);
}

}  // namespace uctool
