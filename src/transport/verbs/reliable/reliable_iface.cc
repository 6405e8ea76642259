#include "transport/verbs/reliable/reliable_iface.h"

#include <fmt/core.h>

#include <bit>

#include "transport/verbs/device/work_queues.h"
#include "transport/verbs/reliable/loopback_trial.h"
#include "transport/verbs/reliable/settings.h"

namespace uctool {
namespace {

/// Credits come back half a window or more at a time, so two such messages may be on their way at once.
constexpr size_t kCreditMessages = 2;
constexpr size_t kMinWindow = 2;
/// Receive buffers that are not in the SRQ: those of the poll under way, and the tail of mlx5's linked list.
constexpr size_t kUnposted = ReliableIface::kPollBatch + 1;
constexpr size_t kMaxBounceBytes = 16 << 20;

size_t in_flight(const IfaceConfig& config) { return size_t{config.max_endpoints} * config.tx_depth; }

size_t count_receive_slots(const IfaceConfig& config, const Device& device) {
  if (device.limits().max_srq == 0) {
    throw unsupported(config.path.device + " has no shared receive queues", "use --tl ud_verbs or --tl tcp");
  }
  const size_t needed = config.max_endpoints * (kMinWindow + kCreditMessages) + kUnposted;
  const size_t wanted = std::bit_ceil(std::max<size_t>(needed, config.settings.number(kIbRxQueueLen) + 1));
  device.require(wanted - 1, device.limits().max_srq_wr, "shared receive queue entries");
  return wanted;
}

size_t inline_reply_size(const IfaceConfig& config, const Device& device) {
  const size_t size = config.settings.number(kIbTxInlineResp);
  if (size == 0 || mlx5dv_is_supported(device.context()->device)) return size;
  throw unsupported(
      fmt::format("ib.tx_inline_resp={} needs an mlx5 device, and {} is none", size, config.path.device));
}

/// A CQ whose CQEs are twice the size of `inline_reply`, which scatter-to-CQE needs.
Handle<ibv_cq> create_cq(const Device& device, size_t entries, size_t inline_reply = 0) {
  if (inline_reply == 0) return create_completion_queue(device, entries);
  device.require(entries, device.limits().max_cqe, "completion queue entries");
  ibv_cq_init_attr_ex attributes{};
  attributes.cqe = static_cast<uint32_t>(entries);
  mlx5dv_cq_init_attr direct{};
  direct.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE;
  direct.cqe_size = static_cast<uint16_t>(2 * inline_reply);
  return own(ibv_cq_ex_to_cq(mlx5dv_create_cq(device.context(), &attributes, &direct)), "mlx5dv_create_cq");
}

Handle<ibv_srq> create_srq(const Device& device, size_t slots) {
  ibv_srq_init_attr attributes{};
  attributes.attr.max_wr = static_cast<uint32_t>(slots - 1);
  attributes.attr.max_sge = 1;
  return own(ibv_create_srq(device.pd(), &attributes), "ibv_create_srq");
}

}  // namespace

ReliableIface::ReliableIface(const IfaceConfig& config, const Device::Opener& open)
    : DeviceIface(config, open),
      max_inline_reply_(inline_reply_size(config, device())),
      segment_(std::min<size_t>(config.settings.number(kIbSegSize),
                                device().port().max_msg_sz - sizeof(AmHeader))),
      receive_slots_(count_receive_slots(config, device())),
      window_(static_cast<uint32_t>((receive_slots_ - kUnposted) / config.max_endpoints - kCreditMessages)),
      scratch_(device(), 1, 64, Access::kRead),
      sink_(device(), 1, 64),
      replies_(device(), config.max_endpoints, SendTracker::reply_bytes(config.tx_depth)),
      receive_buffers_(device(), receive_slots_, 64 + segment_),
      small_buffers_(device(), std::min(in_flight(config), kMaxBounceBytes / kSmallBuffer), kSmallBuffer),
      segments_(device(), std::min(in_flight(config), std::max<size_t>(2, kMaxBounceBytes / segment_)),
                sizeof(AmHeader) + segment_),
      // A QP in the error state gives a CQE for every WQE, signalled or not.
      send_cq_(create_cq(device(), in_flight(config), max_inline_reply_)),
      receive_cq_(create_cq(device(), receive_slots_ - 1)),
      srq_(create_srq(device(), receive_slots_)),
      generations_(config.max_endpoints) {
  device().require(config.tx_depth, device().limits().max_qp_wr, "send queue entries");
  owing_.reserve(config.max_endpoints);
}

Handle<ibv_qp> ReliableIface::create_qp(ibv_qp_init_attr_ex attributes, mlx5dv_qp_init_attr direct) {
  if (max_inline_reply_ != 0) {
    direct.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
    direct.create_flags |= MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE;
  }
  Handle<ibv_qp> qp(direct.comp_mask == 0 ? ibv_create_qp_ex(device().context(), &attributes)
                                          : mlx5dv_create_qp(device().context(), &attributes, &direct));
  // A provider may refuse a depth within max_qp_wr, if the WQEs are large.
  if (!qp)
    throw call_failed("ibv_create_qp", errno, errno == EINVAL ? "try a smaller --tx-depth" : "")
        .because(Cause::kVerbsCall);
  if (max_inline_reply_ != 0) ++totals_.inline_reply_qps;
  return qp;
}

void ReliableIface::learn_reply_order(LoopbackTrial& trial) {
  using enum SendRecord::Reply;
  const auto find = [&](uint8_t bytes, SendRecord::Reply big_endian, SendRecord::Reply host) {
    const auto works = [&](SendRecord::Reply order) {
      atomic_replies_[bytes / 8] = order;
      return trial.atomic(AtomicOp::kAdd, bytes) == LoopbackTrial::Result::kRight;
    };
    return !caps_.native(AtomicOp::kAdd, bytes) || works(big_endian) || works(host);
  };
  if (!find(8, kBigEndianWord64, kWord64)) {
    throw Error(Fault::kCannotStart,
                fmt::format("with ib.tx_inline_resp={}, a trial atomic on {} {}", max_inline_reply_,
                            config().path.device,
                            trial.silent() ? "got no answer" : "was wrong in either byte order"),
                "use --set ib.tx_inline_resp=0");
  }
  // 32-bit atomics are masked atomics, which are emulated if they fail their own trial.
  if (!find(4, kBigEndianWord32, kWord32)) atomic_replies_[0] = kBigEndianWord32;
}

Counters ReliableIface::counters() const {
  Counters all = DeviceIface::counters();
  all["ib.inline_response_qps"] = totals_.inline_reply_qps;
  return all;
}

void ReliableIface::set_caps(size_t max_inline, size_t max_sge, uint16_t atomics) {
  const size_t max_message = device().port().max_msg_sz;
  const size_t max_short = std::min(max_inline, segment_);
  caps_.limit(Transfer::kPut, Layout::kShort) = max_short;
  for (const Transfer transfer : {Transfer::kPut, Transfer::kGet, Transfer::kAm}) {
    caps_.limit(transfer, Layout::kBcopy) = segment_;
    caps_.limit(transfer, Layout::kZcopy) = transfer == Transfer::kAm ? segment_ : max_message;
  }
  if (max_short >= sizeof(AmHeader) + sizeof(uint64_t)) {
    caps_.limit(Transfer::kAm, Layout::kShort) = max_short - sizeof(AmHeader);
    caps_.limit(Transfer::kAm, Layout::kShortIov) = max_short - sizeof(AmHeader);
  }
  if (max_sge < 2) throw Error(Fault::kCannotStart, config().path.device + " cannot gather from two buffers");
  caps_.max_iov = max_sge - 1;  // One SGE is for the header of am_zcopy.
  caps_.max_header = kSmallBuffer - sizeof(AmHeader);
  caps_.atomics = atomics;
  caps_.one_sided = true;
}

uint16_t ReliableIface::standard_atomics() const {
  if (!device().limits().atomics()) return 0;
  return Caps::atomic_bit(AtomicOp::kAdd, 8) | Caps::atomic_bit(AtomicOp::kCswap, 8);
}

void ReliableIface::watch(uint32_t qp_number, SendTracker& tracker) { trackers_[qp_number] = &tracker; }

void ReliableIface::forget(uint32_t qp_number) noexcept {
  last_tracker_ = {UINT32_MAX, nullptr};
  trackers_.erase(qp_number);
}

SendTracker* ReliableIface::tracker_of(uint32_t qp_number) noexcept {
  if (last_tracker_.first != qp_number) {
    const auto found = trackers_.find(qp_number);
    if (found == trackers_.end()) return nullptr;
    last_tracker_ = *found;
  }
  const Endpoint* owner = last_tracker_.second->owner;
  return owner == nullptr || failed(owner->status()) ? nullptr : last_tracker_.second;
}

void ReliableIface::on_error(uint32_t qp_number, ibv_wc_status status, uint32_t vendor_error) noexcept {
  if (SendTracker* tracker = tracker_of(qp_number)) {
    (void)tracker->owner->fail(status_of(status), describe(status, vendor_error), 0, cause_of(status));
  }
}

void ReliableIface::on_message(const std::byte* data, size_t length, size_t slot) noexcept {
  ++received_;
  const auto header = load<AmHeader>(data);
  const size_t index = header.endpoint % kMaxEndpoints;
  const bool known_id = header.id < kAmIds || header.id == AmHeader::kCreditsOnly;
  if (length - sizeof header > segment_ || !header.intact() || !known_id || index >= endpoints().size()) {
    return on_damaged("am operation", received_ - 1, length, {data, sizeof header});
  }
  // Clear the header, or a later receive whose data never landed would pass for a repeat of this one.
  store(receive_buffer(slot).data, uint64_t{0});

  auto* endpoint = static_cast<ReliableEndpoint*>(endpoints()[index]);
  if (endpoint == nullptr || endpoint->name_ != header.endpoint || failed(endpoint->status())) return;
  endpoint->credits_ += header.credits;
  if (header.id == AmHeader::kCreditsOnly) return;
  const size_t payload = length - sizeof header;
  deliver(static_cast<AmId>(header.id), *endpoint, {data + sizeof header, payload, 0, payload});
  if (++endpoint->owed_ >= (window_ + 1) / 2 && !std::exchange(endpoint->queued_, true))
    owing_.push_back(endpoint);
}

void ReliableIface::send_owed_credits() noexcept {
  std::erase_if(owing_, [this](ReliableEndpoint* endpoint) {
    const auto due = [&] { return endpoint->owed_ >= (window_ + 1) / 2 && !failed(endpoint->status()); };
    if (due()) endpoint->send_credits();
    endpoint->queued_ = due();
    return !endpoint->queued_;
  });
}

ReliableEndpoint::ReliableEndpoint(ReliableIface& iface)
    : Endpoint(iface),
      iface_(iface),
      name_(static_cast<uint16_t>(index() + kMaxEndpoints * iface.generations_[index()]++)) {}

ReliableEndpoint::~ReliableEndpoint() { std::erase(iface_.owing_, this); }

ReliableAddress ReliableEndpoint::describe_self(uint32_t qp_number, uint32_t psn) const {
  const Device& device = iface_.device();
  return {.port = device.address(),
          .flush_address = reinterpret_cast<uintptr_t>(iface_.scratch_.at(0)),
          .flush_rkey = iface_.scratch_.rkey(),
          .qp_number = qp_number,
          .psn = psn,
          .endpoint = name_,
          .window = iface_.window_,
          .segment = static_cast<uint32_t>(iface_.segment_),
          .max_message = device.port().max_msg_sz,
          .max_reads = static_cast<uint32_t>(device.limits().max_qp_rd_atom),
          .atomics = iface_.caps().atomics,
          .unused = 0};
}

void ReliableEndpoint::meet(const ReliableAddress& peer) {
  if (peer.segment < ReliableIface::kSmallBuffer || peer.max_message < peer.segment ||
      peer.endpoint > UINT16_MAX || peer.window > UINT16_MAX) {
    throw Error(Fault::kCannotStart, "the peer sent a malformed address");
  }
  peer_ = peer;
  credits_ = peer.window;
  addressed_ = AmHeader::addressed_to(peer.endpoint);
  caps_.atomics &= static_cast<uint16_t>(peer.atomics);
  for (const Transfer transfer : {Transfer::kPut, Transfer::kGet, Transfer::kAm}) {
    for (size_t& limit : caps_.limits[static_cast<size_t>(transfer)]) {
      limit = std::min<size_t>(limit, transfer == Transfer::kAm ? peer.segment : peer.max_message);
    }
  }
}

}  // namespace uctool
