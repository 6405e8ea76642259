#include "transport/verbs/ud/datagram_queue.h"

#include <sched.h>

#include <bit>
#include <chrono>
#include <numeric>

#include "transport/verbs/rc/rc_states.h"

namespace uctool::ud {
namespace {

/// A send completes as soon as it is on the wire, so only a stalled port takes this long.
constexpr auto kDrainTimeout = std::chrono::seconds(5);

/// The Q_Key is random, so that the device drops what was meant for an earlier owner of the QP number. Q_Keys
/// with the top bit set are privileged.
uint32_t random_qkey() { return static_cast<uint32_t>(random_word() >> 33); }

}  // namespace

DatagramQueue::DatagramQueue(const Device& device, const QueueSizes& sizes)
    : depth_(sizes.depth),
      max_sge_(static_cast<uint32_t>(std::min<int>(kMaxIov + 1, device.limits().max_sge))),
      scratch_mask_(std::bit_ceil(depth_ + kReserve) - 1),
      qkey_(random_qkey()),
      lead_(round_up(kGrh + sizes.aligned_offset, 64) - kGrh - sizes.aligned_offset),
      receive_bytes_(kGrh + device.path().mtu),
      scratch_(device, scratch_mask_ + 1, sizes.scratch_bytes),
      buffers_(device, sizes.receive_slots, lead_ + receive_bytes_),
      // A QP in the error state gives a CQE for every WQE, signalled or not.
      send_cq_(create_completion_queue(device, depth_ + kReserve)),
      receive_cq_(create_completion_queue(device, sizes.receive_slots)),
      spent_(sizes.receive_slots) {
  device.require(sizes.receive_slots, device.limits().max_qp_wr, "receive queue entries");
  const auto create = [&](uint32_t max_inline) { return create_qp(device, sizes.receive_slots, max_inline); };
  max_inline_ = probe_inline_limit(sizes.max_inline, create);
  qp_ = own(create(max_inline_), "ibv_create_qp");
  activate(device.path());

  for (size_t i = 0; i < requests_.size(); ++i) {
    requests_[i].opcode = IBV_WR_SEND;
    requests_[i].sg_list = gather_lists_[i].data();
  }
  std::iota(spent_.begin(), spent_.end(), 0);
  post_receives();
  if (failed(status_)) throw Error(Fault::kCannotStart, failure_);
}

ibv_qp* DatagramQueue::create_qp(const Device& device, size_t receive_slots, uint32_t max_inline) const {
  ibv_qp_init_attr attributes{};
  attributes.qp_type = IBV_QPT_UD;
  attributes.send_cq = send_cq_.get();
  attributes.recv_cq = receive_cq_.get();
  attributes.cap = {.max_send_wr = depth_ + kReserve,
                    .max_recv_wr = static_cast<uint32_t>(receive_slots),
                    .max_send_sge = max_sge_,
                    .max_recv_sge = 1,
                    .max_inline_data = max_inline};
  return ibv_create_qp(device.pd(), &attributes);
}

void DatagramQueue::activate(const PathEnd& path) {
  ibv_qp_attr attributes{};
  attributes.port_num = path.port;
  attributes.pkey_index = path.pkey_index;
  attributes.qkey = qkey_;
  const auto move_to = [&](ibv_qp_state state, int mask, std::string_view call) {
    attributes.qp_state = state;
    check_verbs(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask), call);
  };
  move_to(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY, "ibv_modify_qp to INIT");
  move_to(IBV_QPS_RTR, 0, "ibv_modify_qp to RTR");
  move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN, "ibv_modify_qp to RTS");
}

void DatagramQueue::post_sends() noexcept {
  ibv_send_wr& last = requests_[std::exchange(unrung_, 0) - 1];
  if (failed(status_)) return;
  last.wr_id = added_;
  last.send_flags |= IBV_SEND_SIGNALED;
  const int code = post_chain(qp_.get(), requests_[0], last);
  if (code != 0) fail(Status::kIoError, call_failed("ibv_post_send", code).what());
}

void DatagramQueue::post_receives() noexcept {
  const int code = post_receive_slots(qp_.get(), spent_, [this](uint64_t slot) {
    return Iov{buffers_.at(slot) + lead_, receive_bytes_, buffers_.lkey()};
  });
  spent_.clear();
  if (code != 0) fail(Status::kIoError, call_failed("ibv_post_recv", code).what());
}

std::span<const ibv_wc> DatagramQueue::poll(ibv_cq* queue, Entries& entries) noexcept {
  const int count = ibv_poll_cq(queue, kVerbsBatch, entries.data());
  if (count < 0) fail(Status::kIoError, "ibv_poll_cq failed");
  size_t good = 0;
  for (; static_cast<int>(good) < count; ++good) {
    const ibv_wc& entry = entries[good];
    if (entry.status == IBV_WC_SUCCESS) continue;
    fail(status_of(entry.status), describe(entry.status, entry.vendor_err), cause_of(entry.status));
    break;
  }
  return {entries.data(), good};
}

void DatagramQueue::poll_sends() noexcept {
  if (completed_ == added_) return;
  Entries entries;
  const std::span<const ibv_wc> done = poll(send_cq_.get(), entries);
  if (!done.empty()) completed_ = static_cast<uint32_t>(done.back().wr_id);
}

void DatagramQueue::drain() noexcept {
  ring();
  const auto deadline = std::chrono::steady_clock::now() + kDrainTimeout;
  for (poll_sends(); completed_ != added_ && !failed(status_); poll_sends()) {
    if (std::chrono::steady_clock::now() > deadline) fail(Status::kIoError, "the device has stopped sending");
    sched_yield();
  }
}

void DatagramQueue::fail(Status status, std::string reason, Cause cause) noexcept {
  if (failed(status_)) return;
  status_ = status;
  failure_ = std::move(reason);
  cause_ = cause;
  move_to_error(qp_.get());
}

}  // namespace uctool::ud
