#include "transport/verbs/ud/ud_iface.h"

#include "transport/verbs/device/settings.h"
#include "transport/verbs/ud/ud_endpoint.h"
#include "transport/verbs/ud/ud_verbs.h"

namespace uctool {
namespace ud {
namespace {

constexpr uint32_t kMaxInline = 192;
constexpr uint32_t kPollsPerClockReading = 16;
constexpr int kTicksPerTimeout = 4;
constexpr size_t kMaxSendQueue = 1024;
/// Windows shrink so that all endpoints together need no more receive buffers than this.
constexpr size_t kReceiveBudget = 4096;
/// Receive buffers for each endpoint's probes, while this end is not polling.
constexpr size_t kProbeSlots = 4;
/// For the buffers that are yet to be posted again, and for more probes.
constexpr size_t kSpareSlots = 4 * kVerbsBatch;

/// An endpoint may be sent a window of messages, and a report on each of its own.
constexpr size_t slots_for(size_t window) { return 2 * window + kProbeSlots; }

uint32_t choose_window(const IfaceConfig& config, const Device& device) {
  if (device.limits().iwarp) {
    throw unsupported(config.path.device + " is an iWARP device, which has no datagrams", "use rc_verbs");
  }
  const size_t wanted = config.settings.number(kUdWindow);
  const size_t queue_limit = std::max(static_cast<size_t>(device.limits().max_qp_wr), kSpareSlots);
  const size_t budget = std::min(std::max(kReceiveBudget, slots_for(wanted)), queue_limit - kSpareSlots);
  const size_t share = std::max(budget / config.max_endpoints, slots_for(1));
  return static_cast<uint32_t>(std::min(wanted, (share - kProbeSlots) / 2));
}

DatagramQueue::QueueSizes queue_sizes(const IfaceConfig& config, const Device& device, uint32_t window) {
  const size_t depth = std::min({size_t{config.max_endpoints} * config.tx_depth, kMaxSendQueue,
                                 static_cast<size_t>(device.limits().max_qp_wr) - DatagramQueue::kReserve});
  return {.depth = static_cast<uint32_t>(depth),
          .receive_slots = config.max_endpoints * slots_for(window) + kSpareSlots,
          .aligned_offset = sizeof(Header),
          .scratch_bytes = sizeof(Header) + Channel::kReportBytes,
          .max_inline = kMaxInline};
}

}  // namespace

UdIface::UdIface(const IfaceConfig& config)
    : DeviceIface(config, ibv_open_device),
      window_(choose_window(config, device())),
      timeout_(std::chrono::microseconds(config.settings.number(kUdTimeoutUs))),
      queue_(device(), queue_sizes(config, device(), window_)) {
  if (queue_.max_sge() < 2) throw unsupported(config.path.device + " cannot gather from two buffers");
  const size_t payload = config.path.mtu - sizeof(Header);
  caps_.limit(Transfer::kAm, Layout::kShort) = kMaxInline - sizeof(Header);
  caps_.limit(Transfer::kAm, Layout::kShortIov) = kMaxInline - sizeof(Header);
  caps_.limit(Transfer::kAm, Layout::kBcopy) = payload;
  caps_.limit(Transfer::kAm, Layout::kZcopy) = payload;
  caps_.max_iov = queue_.max_sge() - 1;
  caps_.max_header = 128;
  caps_.zcopy_from = payload + 1;  // A copy is done at once, while zcopy waits for a round trip.
  awake_.reserve(config.max_endpoints);
}

std::unique_ptr<Endpoint> UdIface::create_endpoint() { return std::make_unique<UdEndpoint>(*this); }

Counters UdIface::counters() const {
  Counters all = DeviceIface::counters();
  all["ud.datagrams"] = datagrams_;
  all[std::string(kUdVerbsTransport.retransmissions)] = retransmissions_;
  all["ud.duplicates"] = duplicates_;
  return all;
}

/// Only new messages and new acknowledgements count as events. Probes, retransmissions and their
/// completions go on for as long as a path is dead.
unsigned UdIface::poll() noexcept {
  unsigned events = 0;
  for (const ibv_wc& entry : queue_.poll_receives()) events += on_datagram(entry);
  queue_.poll_sends();
  if (++polls_ % kPollsPerClockReading == 0) run_timers();
  if (!awake_.empty()) events += serve_awake();
  if (failed(queue_.status())) fail_all(queue_.status(), queue_.failure(), queue_.cause());
  return events;
}

unsigned UdIface::on_datagram(const ibv_wc& entry) noexcept {
  ++received_;
  const auto slot = static_cast<uint32_t>(entry.wr_id);
  std::byte* data = queue_.datagram(slot);
  const auto header = load<Header>(data);
  const size_t length = entry.byte_len - DatagramQueue::kGrh;
  if (header.check != wire::checksum(header) || length != sizeof header + header.length ||
      (header.id >= kAmIds && header.id != Header::kReport)) {
    on_damaged("datagram", received_ - 1, length, {data, std::min(length, sizeof header)});
  } else {
    // Spoil the check, or a later receive whose data never landed would pass for a repeat of this one.
    store(data + offsetof(Header, check), ~header.check);
    auto* endpoint = static_cast<UdEndpoint*>(
        header.endpoint < endpoints().size() ? endpoints()[header.endpoint] : nullptr);
    if (endpoint != nullptr && endpoint->accepts(header)) return endpoint->on_datagram(header, slot);
  }
  queue_.give_back(slot);
  return 0;
}

void UdIface::run_timers() noexcept {
  const Clock::time_point now = Clock::now();
  if (now < next_tick_) return;
  next_tick_ = now + timeout_ / kTicksPerTimeout;
  for (Endpoint* endpoint : endpoints()) {
    if (endpoint != nullptr) static_cast<UdEndpoint*>(endpoint)->tick(now);
  }
}

unsigned UdIface::serve_awake() noexcept {
  unsigned events = 0;
  for (size_t i = 0; i < awake_.size();) {  // Completions may post, and so add to the list.
    UdEndpoint& endpoint = *awake_[i];
    events += endpoint.serve();
    if (endpoint.stays_awake()) {
      ++i;
    } else {
      awake_[i] = awake_.back();
      awake_.pop_back();
    }
  }
  queue_.ring();
  return events;
}

}  // namespace ud

constexpr SettingTable kUdVerbsTables[] = {kMemorySettings, kRegistrationSettings, kUdSettings};
constexpr TransportInfo kUdVerbsTransport{
    .name = "ud_verbs",
    .description = "datagrams through libibverbs, made reliable in software",
    .needs = TransportInfo::Needs::kRdmaDevice,
    .qp_type = TransportInfo::QpType::kUd,
    .retransmissions = "ud.retransmissions",
    .settings = kUdVerbsTables,
    .open = make_iface<ud::UdIface>,
    .select_loop = select_ud_verbs_loop};

}  // namespace uctool
