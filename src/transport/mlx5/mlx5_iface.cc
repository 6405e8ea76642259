#include "transport/mlx5/mlx5_iface.h"

#include <fmt/core.h>

#include "transport/mlx5/firmware.h"
#include "transport/mlx5/settings.h"
#include "transport/verbs/rc/rc_states.h"
#include "transport/verbs/reliable/loopback_trial.h"
#include "transport/verbs/reliable/settings.h"

namespace uctool::mlx5 {
namespace {

constexpr uint32_t kQpSge = kMaxIov + 1;

Error no_devx(std::string_view call, int code) {
  return unsupported(
      fmt::format("mlx5.devx=y, but DEVX is not available: {}", call_failed(call, code).what()),
      "use --set mlx5.devx=try");
}

Device::Opener opener(const std::string& devx) {
  return [devx](ibv_device* device) {
    mlx5dv_context_attr attributes{};
    attributes.flags = devx == "n" ? 0U : unsigned{MLX5DV_CONTEXT_FLAGS_DEVX};
    ibv_context* context = mlx5dv_open_device(device, &attributes);
    if (context != nullptr || devx == "n") return context;
    const int code = errno;
    attributes.flags = 0;
    Handle<ibv_context> plain(mlx5dv_open_device(device, &attributes));
    if (plain && devx == "y") throw no_devx("opening the device with it", code);
    return plain.release();
  };
}

}  // namespace

Mlx5Iface::Mlx5Iface(const IfaceConfig& config)
    : ReliableIface(config, opener(config.settings.text(kMlx5Devx))),
      send_cq_(send_cq()),
      receive_cq_(receive_cq()),
      srq_(srq(), receive_slots()) {
  for (size_t slot = 0; slot < receive_slots(); ++slot) srq_.set_buffer(slot, receive_buffer(slot));
  srq_.ring();
  if (!config.settings.enabled(kIbIndirectAtomic)) return;
  if (config.settings.text(kMlx5Devx) == "n") {
    throw unsupported("ib.indirect_atomic=y needs DEVX, which mlx5.devx=n turns off");
  }
  indirect_keys_.emplace(*this);
}

ibv_qp_init_attr_ex Mlx5Iface::sender_attributes(uint32_t max_inline) const {
  ibv_qp_init_attr_ex attributes = rc_attributes(*this, max_inline, kQpSge);
  // Otherwise libmlx5 leaves room in every WQE for binding a memory window.
  attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  attributes.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
  return attributes;
}

SendRing Mlx5Iface::send_ring(ibv_qp* qp) {
  const mlx5dv_qp memory = memory_of(qp, &mlx5dv_obj::qp, MLX5DV_OBJ_QP);
  if (memory.sq.stride != kBlock || size_t{memory.sq.wqe_cnt} * kBlock < config().tx_depth * kMaxWqe) {
    throw Error(Fault::kCannotStart, "libmlx5 made the send queue too small", "use rc_verbs");
  }
  // `bf.size` is the size of one half of the BlueFlame register, or 0 if it takes only doorbells.
  auto* first_half = static_cast<std::byte*>(memory.bf.reg);
  const Doorbell fresh{
      first_half,
      reinterpret_cast<uintptr_t>(first_half) ^ reinterpret_cast<uintptr_t>(first_half + memory.bf.size),
      config().settings.enabled(kMlx5Blueflame) ? memory.bf.size : 0};
  return {static_cast<std::byte*>(memory.sq.buf), memory.sq.wqe_cnt, &memory.dbrec[MLX5_SND_DBR],
          &doorbells_.try_emplace(memory.bf.reg, fresh).first->second, qp->qp_num};
}

void Mlx5Iface::forget(uint32_t qp_number) noexcept {
  ReliableIface::forget(qp_number);
  purge(qp_number);
}

MemHandle Mlx5Iface::alias_for_atomics(Iov range) {
  if (!indirect_keys_ || range.length == 0) return {};
  MemHandle alias = indirect_keys_->make(range);
  ++totals_.indirect_keys;
  used_devx_ = true;
  return alias;
}

Counters Mlx5Iface::counters() const {
  Counters all = ReliableIface::counters();
  all["ib.inline_responses"] = totals_.inline_replies;
  all["ib.indirect_keys"] = totals_.indirect_keys;
  all["ib.indirect_atomics"] = totals_.indirect_atomics;
  all["mlx5.wrong_atomics"] = wrong_atomics_;
  all["mlx5.devx"] = used_devx_ ? 1 : 0;
  return all;
}

std::optional<uint16_t> Mlx5Iface::ask_firmware(bool dynamic) {
  const std::string devx = config().settings.text(kMlx5Devx);
  if (devx == "n") return std::nullopt;
  const std::optional<uint16_t> claimed = claimed_atomics(device().context(), dynamic);
  if (!claimed && devx == "y") throw no_devx("a firmware query", errno);
  used_devx_ = claimed.has_value();
  return claimed;
}

void Mlx5Iface::try_inline_replies(LoopbackTrial& trial) {
  learn_reply_order(trial);
  // The kernel silently ignores scatter-to-CQE where the firmware lacks it, as some firmware does on DC.
  if (caps_.atomics != 0 && totals_.inline_replies == 0) {
    throw unsupported(fmt::format("ib.tx_inline_resp={}, but {} puts no replies in completion entries on {}",
                                  max_inline_reply(), config().path.device, config().transport));
  }
}

void Mlx5Iface::discover_caps(size_t max_inline, bool dynamic) {
  const uint16_t standard = standard_atomics();
  const std::optional<uint16_t> claimed = ask_firmware(dynamic);
  // If the firmware could not be asked, every masked atomic is tried.
  const auto masked =
      static_cast<uint16_t>(standard == 0 ? 0 : claimed.value_or(Caps::kAllAtomics) & ~standard);
  set_caps(std::min<size_t>(max_inline, config().settings.number(kIbMaxInline)), kQpSge, standard | masked);
  caps_.max_header = 64;  // The inline header and four data segments must fit in one WQE.

  const Totals before = totals_;
  LoopbackTrial trial(*this);
  if (max_inline_reply() != 0) try_inline_replies(trial);
  uint16_t working = 0;
  for (const AtomicOp op : kAtomicOps) {
    for (const uint8_t bytes : {uint8_t{4}, uint8_t{8}}) {
      if ((masked & Caps::atomic_bit(op, bytes)) == 0) continue;
      using enum LoopbackTrial::Result;
      const LoopbackTrial::Result result = trial.atomic(op, bytes);
      if (result == kRight) working |= Caps::atomic_bit(op, bytes);
      // A refusal is the device's fault only if the firmware claimed the atomic.
      if (result == kWrong || (result == kRefused && claimed)) ++wrong_atomics_;
    }
  }
  totals_ = before;
  caps_.atomics = standard | working;
  if (working != masked) {
    notes_.push_back(
        fmt::format("some masked atomics failed their trial on {}, and are emulated{}", config().path.device,
                    wrong_atomics_ != 0 ? ": the device is at fault, as `uctool doctor` will say" : ""));
  }
}

unsigned Mlx5Iface::poll_receives() noexcept {
  unsigned events = 0;
  for (; events < kPollBatch; ++events) {
    const std::optional<Cqe> cqe = receive_cq_.next();
    if (!cqe) break;
    const uint16_t slot = cqe->wqe_index();
    if (cqe->failed()) {
      on_error(cqe->qp_number(), cqe->status(), cqe->vendor_error());
    } else {
      const std::byte* scattered = cqe->scattered();
      on_message(scattered != nullptr ? scattered : receive_buffer(slot).data, cqe->length(), slot);
    }
    srq_.post_again(slot);
  }
  if (events != 0) {
    receive_cq_.release();
    srq_.ring();
  }
  return events;
}

}  // namespace uctool::mlx5
