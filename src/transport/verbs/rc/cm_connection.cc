#include "transport/verbs/rc/cm_connection.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <rdma/rdma_cma.h>

#include "transport/verbs/rc/cm_address.h"
#include "transport/verbs/rc/rc_states.h"

namespace uctool {
namespace {

using std::chrono::steady_clock;

constexpr int kResolveMilliseconds = 4000;
/// The longest silence while connections are being made.
constexpr std::chrono::seconds kTimeout{8};

/// Throws if PathEnd::only_peer forbids sending there. The device checks that for a GID, which is the same.
void check_allowed(const Device& device, const cm::Ip& peer) {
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

/// Only binding tells which RDMA port an address belongs to.
CmId CmListener::bind(const CmAddress* like) const {
  const PathEnd& path = iface_.config().path;
  for (cm::SocketAddress address : cm::candidate_addresses(iface_.device())) {
    if (like != nullptr && cm::is_v4(like->ip) != (address.any.sa_family == AF_INET)) continue;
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
                          like != nullptr ? " that can reach " + cm::text(like->ip) : ""),
              "give its network interface an address; on InfiniBand that is the IPoIB interface");
}

void CmListener::extend_deadline() noexcept { deadline_ = steady_clock::now() + kTimeout; }

unsigned CmListener::poll() noexcept {
  unsigned events = 0;
  for (rdma_cm_event* event = nullptr;
       events < ReliableIface::kPollBatch && rdma_get_cm_event(channel_.get(), &event) == 0; ++events) {
    const rdma_cm_event copy = *event;
    const bool request = copy.event == RDMA_CM_EVENT_CONNECT_REQUEST;
    const bool has_token = request && copy.param.conn.private_data_len >= sizeof(uint64_t);
    const uint64_t token = has_token ? load<uint64_t>(copy.param.conn.private_data) : 0;
    rdma_ack_cm_event(event);  // First, since destroying an id waits for it.
    if (request) {
      on_request(CmId(copy.id), token);
    } else if (copy.id->context != nullptr) {
      static_cast<CmConnection*>(copy.id->context)->on_event(copy.event, copy.status);
    }
  }
  if (events == 0 && busy() && steady_clock::now() > deadline_) {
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
  connection.on_event(RDMA_CM_EVENT_CONNECT_REQUEST, 0);  // If it comes before start(), that answers it.
}

CmConnection::CmConnection(CmListener& listener, ibv_qp* qp, SendTracker& tracker)
    : listener_(listener),
      qp_(qp),
      tracker_(tracker),
      address_{cm::ip_of(rdma_get_local_addr(listener.id_.get())),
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
    if (device.context()->device->transport_type != IBV_TRANSPORT_IWARP) return false;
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
    const uint32_t scope = cm::is_v4(peer.ip) ? 0 : id_->route.addr.src_sin6.sin6_scope_id;
    cm::SocketAddress to = cm::socket_address(peer.ip, static_cast<uint16_t>(peer.port), scope);
    check_system(rdma_resolve_addr(id_.get(), nullptr, &to.any, kResolveMilliseconds), "rdma_resolve_addr");
  }
  return true;
}

/// Once it is made, a connection's end shows in its completions, as it does without the connection manager.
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
    case RDMA_CM_EVENT_CONNECT_RESPONSE:  // Not on iWARP, where the kernel moves the queue pair.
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
  check_allowed(listener_.iface_.device(), cm::ip_of(rdma_get_peer_addr(id_.get())));
  move_to(IBV_QPS_RTR);
  move_to(IBV_QPS_RTS);
  check_system(rdma_accept(id_.get(), &parameters), "rdma_accept");
}

/// The queue pair is not librdmacm's, since that would have to be in librdmacm's own device context.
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
  (void)tracker_.owner->fail(
      Status::kPeerLost,
      fmt::format("rdma_cm could not connect {} to {}: {}", cm::text(address_.ip), cm::text(peer_.ip), why),
      0, Cause::kRdmaCm);
}

}  // namespace uctool
