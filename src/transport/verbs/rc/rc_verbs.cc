#include "transport/verbs/rc/rc_verbs.h"

#include <numeric>

#include "transport/verbs/device/work_queues.h"
#include "transport/verbs/reliable/loopback_trial.h"
#include "transport/verbs/reliable/settings.h"

namespace uctool {
namespace {

class RcVerbsIface final : public ReliableIface {
 public:
  explicit RcVerbsIface(const IfaceConfig& config) : ReliableIface(config, ibv_open_device) {
    const ibv_device_attr& limits = device().limits();
    max_sge_ = static_cast<uint32_t>(std::min<int>(VerbsQueue::kMaxSge, limits.max_sge));
    const auto wanted = static_cast<uint32_t>(config.settings.number(kIbMaxInline));
    max_inline_ = probe_inline_limit(wanted, [this](uint32_t bytes) {
      ibv_qp_init_attr_ex attributes = rc_attributes(*this, bytes, max_sge_);
      return ibv_create_qp_ex(device().context(), &attributes);
    });
    set_caps(max_inline_, max_sge_, standard_atomics());
    // RDMA reads may take fewer SGEs; 0 means that the driver does not say.
    if (limits.max_sge_rd > 0)
      caps_.max_iov = std::min(caps_.max_iov, static_cast<size_t>(limits.max_sge_rd));

    std::vector<uint64_t> slots(receive_slots() - 1);
    std::iota(slots.begin(), slots.end(), 0);
    check_verbs(post_receives(slots), "ibv_post_srq_recv");
    // libmlx5's mlx5_parse_cqe takes a short reply from the wrong half of a 128-byte CQE, and a long one from
    // a byte before the CQE, so gets would be wrong.
    if (max_inline_reply() > 32) {
      throw unsupported(
          "ib.tx_inline_resp=64 needs completion entries of 128 bytes, whose replies libmlx5 misreads",
          "use --set ib.tx_inline_resp=32, or --tl rc_mlx5");
    }
    if (max_inline_reply() != 0) {
      LoopbackTrial trial(*this);
      learn_reply_order(trial);
      totals_ = {};
    }
    if (config.path.rdma_cm) listener_.emplace(*this);
  }

  std::unique_ptr<Endpoint> create_endpoint() override {
    Handle<ibv_qp> qp = create_qp(rc_attributes(*this, max_inline_, max_sge_));
    ibv_qp* queue = qp.get();
    auto endpoint = std::make_unique<RcVerbsEndpoint>(*this, std::move(qp), queue);
    if (listener_) endpoint->connect_through(*listener_);
    return endpoint;
  }

  void check_health() noexcept override {
    ReliableIface::check_health();
    if (listener_) listener_->poll();
  }

  Counters counters() const override {
    Counters all = ReliableIface::counters();
    all["rdma_cm.connections"] = listener_ ? listener_->established() : 0;
    return all;
  }

  /// Destroying a QP makes the provider drop its CQEs unseen, and their SRQ buffers would never be posted
  /// again. So all receive CQEs are taken out first; the next polls handle them.
  void quiesce(ibv_qp* qp) noexcept override {
    move_to_error(qp);
    for (ibv_wc entry{}; ibv_poll_cq(receive_cq(), 1, &entry) == 1;) taken_.push(entry);
  }

 private:
  int post_receives(std::span<const uint64_t> slots) noexcept {
    return post_receive_slots(srq(), slots, [this](uint64_t slot) { return receive_buffer(slot); });
  }

  std::span<const ibv_wc> poll_receives() noexcept {
    if (taken_.empty()) [[likely]] {
      return poll_queue(receive_cq());
    }
    entries_[0] = taken_.pop();
    return {entries_.data(), 1};
  }

  std::span<const ibv_wc> poll_queue(ibv_cq* queue) noexcept {
    const int count = ibv_poll_cq(queue, kPollBatch, entries_.data());
    if (count < 0) fail_all(Status::kIoError, "ibv_poll_cq failed");
    return {entries_.data(), static_cast<size_t>(std::max(count, 0))};
  }

  unsigned poll() noexcept override {
    std::array<uint64_t, kPollBatch> slots;
    unsigned events = 0;
    for (const ibv_wc& entry : poll_receives()) {
      slots[events++] = entry.wr_id;
      if (entry.status == IBV_WC_SUCCESS) {
        on_message(receive_buffer(entry.wr_id).data, entry.byte_len, entry.wr_id);
      } else {
        on_error(entry.qp_num, entry.status, entry.vendor_err);
      }
    }
    if (events != 0 && post_receives({slots.data(), events}) != 0) {
      fail_all(Status::kIoError, "ibv_post_srq_recv failed");
    }
    for (const ibv_wc& entry : poll_queue(send_cq())) {
      ++events;
      if (entry.status != IBV_WC_SUCCESS) {
        on_error(entry.qp_num, entry.status, entry.vendor_err);
      } else if (SendTracker* tracker = tracker_of(entry.qp_num)) {
        tracker->complete(static_cast<uint32_t>(entry.wr_id));
      }
    }
    return_credits();
    return listener_ && listener_->busy() ? events + listener_->poll() : events;
  }

  uint32_t max_sge_;
  uint32_t max_inline_;
  std::array<ibv_wc, kPollBatch> entries_{};
  Fifo<ibv_wc> taken_{receive_slots()};
  std::optional<CmListener> listener_;
};

}  // namespace

constexpr SettingTable kRcVerbsTables[] = {kMemorySettings, kRegistrationSettings, kReliableSettings};
constexpr TransportInfo kRcVerbsTransport{.name = "rc_verbs",
                                          .description = "reliable connections through libibverbs",
                                          .needs = TransportInfo::Needs::kRdmaDevice,
                                          .qp_type = TransportInfo::QpType::kRc,
                                          .rdma_cm = true,
                                          .settings = kRcVerbsTables,
                                          .open = make_iface<RcVerbsIface>,
                                          .select_loop = select_rc_verbs_loop};

}  // namespace uctool
