#include "transport/verbs/device/device.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "transport/verbs/device/registrar.h"
#include "transport/verbs/device/settings.h"

namespace uctool {
namespace {

Handle<ibv_context> open_named(const std::string& name, const Device::Opener& open) {
  const DeviceList devices;
  for (ibv_device* device : devices) {
    if (name == ibv_get_device_name(device)) return own(open(device), "opening " + name);
  }
  throw Error(Fault::kCannotStart, fmt::format("there is no RDMA device named '{}'", name));
}

DeviceLimits read_limits(ibv_context* context) {
  ibv_device_attr_ex all{};
  check_verbs(ibv_query_device_ex(context, nullptr, &all), "ibv_query_device_ex");
  DeviceLimits limits{all.orig_attr, all.odp_caps, context->device->transport_type == IBV_TRANSPORT_IWARP};
  // A QP takes max_rd_atomic in 8 bits, and devices round it up to a power of two.
  for (int* reads : {&limits.max_qp_rd_atom, &limits.max_qp_init_rd_atom}) *reads = std::min(*reads, 128);
  // On iWARP local memory needs a remote right, which must not cover the address space.
  if (limits.iwarp) limits.odp.general_caps &= ~uint64_t{IBV_ODP_SUPPORT_IMPLICIT};
  return limits;
}

std::string memlock_remedy(int code) {
  rlimit limit{};
  if ((code != ENOMEM && code != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      limit.rlim_cur == RLIM_INFINITY) {
    return {};
  }
  return fmt::format("locked memory is limited to {} bytes; raise it with `ulimit -l unlimited`",
                     limit.rlim_cur);
}

/// What this process has registered so far, its queues included.
size_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") {
  }
  size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

/// Enforces PathEnd::only_peer. On Ethernet a GID is an IP address, and a peer could name a third host's.
void refuse_third_party(const std::string& only_peer, const PortAddress& own, const PortAddress& peer) {
  std::string ip = only_peer.substr(0, only_peer.find('%'));
  if (ip.find(':') == std::string::npos) ip.insert(0, "::ffff:");
  const auto asked = std::to_array(peer.gid);
  std::array<uint8_t, sizeof peer.gid> allowed{};
  if (asked == std::to_array(own.gid) ||
      (inet_pton(AF_INET6, ip.c_str(), allowed.data()) == 1 && asked == allowed))
    return;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, asked.data(), text.data(), text.size());
  throw Error(Fault::kCannotStart,
              fmt::format("with --open the server sends only to the address that the client connected from, "
                          "{}, and not to {}",
                          only_peer, text.data()),
              "give the server's address on the RDMA network as HOST, or use a key");
}

}  // namespace

Device::Device(PathEnd path, const Opener& open)
    : path_(std::move(path)),
      context_(open_named(path_.device, open)),
      pd_(own(ibv_alloc_pd(context()), "ibv_alloc_pd")),
      limits_(read_limits(context())) {
  check_verbs(ibv_query_port(context(), path_.port, &port_), "ibv_query_port");
  check_system(fcntl(context_->async_fd, F_SETFL, O_NONBLOCK), "fcntl");
  if (path_.global) {
    ibv_gid gid{};
    check_verbs(ibv_query_gid(context(), path_.port, path_.gid_index, &gid), "ibv_query_gid");
    std::copy_n(gid.raw, sizeof gid.raw, address_.gid);
  }
  address_.lid = port_.lid;
  address_.mtu = path_.mtu;
}

ibv_ah_attr Device::route_to(const PortAddress& peer) const {
  if (!path_.only_peer.empty() && port_.link_layer == IBV_LINK_LAYER_ETHERNET) {
    refuse_third_party(path_.only_peer, address_, peer);
  }
  ibv_ah_attr route{};
  route.dlid = static_cast<uint16_t>(peer.lid);
  route.sl = path_.sl;
  route.port_num = path_.port;
  if (path_.global) {
    route.is_global = 1;
    std::copy_n(peer.gid, sizeof peer.gid, route.grh.dgid.raw);
    route.grh.sgid_index = path_.gid_index;
    route.grh.hop_limit = 255;
    route.grh.traffic_class = path_.traffic_class;
  }
  return route;
}

Handle<ibv_ah> Device::address_handle(const PortAddress& peer) const {
  ibv_ah_attr route = route_to(peer);
  return own(ibv_create_ah(pd(), &route), "ibv_create_ah", Cause::kAddressUnresolved);
}

void Device::require(uint64_t wanted, int limit, std::string_view what) const {
  if (wanted <= static_cast<uint64_t>(limit)) return;
  throw Error(Fault::kCannotStart,
              fmt::format("{} {} are needed, but {} allows {}", wanted, what, path_.device, limit),
              "use a smaller --tx-depth or fewer --qps");
}

unsigned Device::remote_rights() const {
  return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
         (limits_.atomics() ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0U);
}

unsigned Device::access_flags(Access access) const {
  // No IBV_ACCESS_RELAXED_ORDERING: with it a fence would not order two writes.
  unsigned flags = IBV_ACCESS_LOCAL_WRITE;
  if (access == Access::kRead) flags |= IBV_ACCESS_REMOTE_READ;
  if (access == Access::kReadWrite) flags |= remote_rights();
  // iWARP writes a read's reply as a remote write.
  if (limits_.iwarp && access == Access::kLocal) {
    flags |= IBV_ACCESS_REMOTE_WRITE;
  }
  return flags;
}

Handle<ibv_mr> Device::register_memory(Iov range, Access access, bool on_demand) const {
  const unsigned flags = access_flags(access) | (on_demand ? unsigned{IBV_ACCESS_ON_DEMAND} : 0U);
  Handle<ibv_mr> region(ibv_reg_mr(pd(), range.data, std::max<size_t>(range.length, 1), flags));
  if (region) return region;
  const int code = errno;
  std::string remedy = memlock_remedy(code);
  const std::string needed =
      remedy.empty() ? ""
                     : fmt::format(", which needs {} bytes locked in all,", pinned_bytes() + range.length);
  throw call_failed(fmt::format("registering {} bytes (ibv_reg_mr){}", range.length, needed), code,
                    std::move(remedy))
      .because(Cause::kVerbsCall);
}

std::optional<Error> Device::take_fatal_event() const {
  ibv_async_event event{};
  while (ibv_get_async_event(context(), &event) == 0) {
    const ibv_event_type type = event.event_type;
    const bool our_port_down = type == IBV_EVENT_PORT_ERR && event.element.port_num == path_.port;
    ibv_ack_async_event(&event);
    // Other QP errors show as CQEs, at the end that caused them.
    if (our_port_down || type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR ||
        type == IBV_EVENT_SRQ_ERR || type == IBV_EVENT_QP_FATAL) {
      return Error(Fault::kBroke, fmt::format("{} reported: {}", path_.device, ibv_event_type_str(type)))
          .because(our_port_down                    ? Cause::kPortDown
                   : type == IBV_EVENT_DEVICE_FATAL ? Cause::kDeviceFatal
                                                    : Cause::kOther);
    }
  }
  return {};
}

DeviceIface::DeviceIface(const IfaceConfig& config, const Device::Opener& open)
    : Iface(config),
      device_(config.path, open),
      registrar_(std::make_unique<Registrar>(device_, config.transport, config.settings)) {
  for (const auto& [setting, method] :
       {std::pair{kRegRcacheSize, "rcache"}, {kRegOdpImplicit, "odp"}, {kRegOdpPrefetch, "odp"}}) {
    if (!config.settings.has(setting) || registrar_->method() == method) continue;
    notes_.push_back(fmt::format("{} has no effect, since {} registers the memory and not {}", setting.key,
                                 registrar_->method(), method));
  }
}

DeviceIface::~DeviceIface() = default;

Counters DeviceIface::counters() const {
  Counters all = Iface::counters();
  all.merge(registrar_->counters());
  return all;
}

void DeviceIface::check_health() noexcept {
  if (const auto event = device_.take_fatal_event()) fail_all(Status::kIoError, event->what(), event->cause);
}

void DeviceIface::on_damaged(std::string_view kind, uint64_t number, size_t length,
                             std::span<const std::byte> header) noexcept {
  const auto* bytes = reinterpret_cast<const uint8_t*>(header.data());
  fail_all(Status::kCorrupt,
           fmt::format(
               "{} {} received on {}, offset 0: its {} bytes start with a damaged transport header, {:02x}",
               kind, number, config().path.device, length, fmt::join(bytes, bytes + header.size(), " ")));
}

MemHandle DeviceIface::register_range(const Buffer& buffer, Iov range, Access access) {
  return registrar_->register_range(buffer, range, access);
}

Status status_of(ibv_wc_status status) noexcept {
  switch (status) {
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR: return Status::kLocalAccess;
    case IBV_WC_REM_ACCESS_ERR: return Status::kRemoteAccess;
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR: return Status::kPeerLost;
    default: return Status::kIoError;
  }
}

Cause cause_of(ibv_wc_status status) noexcept {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR: return Cause::kRetryExceeded;
    case IBV_WC_RNR_RETRY_EXC_ERR: return Cause::kRnrRetryExceeded;
    case IBV_WC_REM_ACCESS_ERR: return Cause::kRemoteAccess;
    case IBV_WC_REM_OP_ERR: return Cause::kRemoteOperation;
    case IBV_WC_REM_INV_REQ_ERR: return Cause::kRemoteInvalidRequest;
    case IBV_WC_LOC_PROT_ERR: return Cause::kLocalProtection;
    case IBV_WC_WR_FLUSH_ERR: return Cause::kFlushed;
    default: return Cause::kOther;
  }
}

std::string describe(ibv_wc_status status, uint32_t vendor_error) {
  return fmt::format("{} (completion status {}, vendor error {:#x})", ibv_wc_status_str(status),
                     static_cast<int>(status), vendor_error);
}

}  // namespace uctool
