#include "transport/mlx5/dc_mlx5.h"

#include <fmt/core.h>

#include "transport/mlx5/dc_endpoint.h"
#include "transport/mlx5/settings.h"
#include "transport/verbs/rc/rc_states.h"

namespace uctool::mlx5 {
namespace {

/// max_rd_atomic of a DCI on ConnectX devices. Verbs reports that limit only for RC.
constexpr uint32_t kMaxReads = 16;

struct DcAddress {
  ReliableAddress common;  ///< Its `qp_number` is the DCT's.
  uint64_t key;
};

mlx5dv_qp_init_attr dc_attributes(mlx5dv_dc_type type) {
  mlx5dv_qp_init_attr attributes{};
  attributes.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
  attributes.dc_init_attr.dc_type = type;
  return attributes;
}

}  // namespace

DcIface::DcIface(const IfaceConfig& config) : Mlx5Iface(config), waiting_(config.max_endpoints) {
  create_dct();
  const size_t count = std::min<size_t>(config.settings.number(kDcInitiators), config.max_endpoints);
  while (dcis_.size() < count) create_dci();
  discover_caps(DcQueue::kMaxInline, /*dynamic=*/true);
  restarts_ = 0;
}

void DcIface::create_dct() {
  ibv_qp_init_attr_ex attributes = rc_attributes(*this, 0, 0);
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.send_cq = receive_cq();
  attributes.cap = {};
  mlx5dv_qp_init_attr direct = dc_attributes(MLX5DV_DCTYPE_DCT);
  direct.dc_init_attr.dct_access_key = key_;
  dct_.reset(mlx5dv_create_qp(device().context(), &attributes, &direct));
  if (!dct_ && errno == EOPNOTSUPP) throw unsupported(config().path.device + " has no DC", "use rc_mlx5");
  check_pointer(dct_.get(), "mlx5dv_create_qp for a DC target", Cause::kVerbsCall);
  move_to_init(device(), dct_.get(), /*responds=*/true);
  move_to_rtr(device(), dct_.get(), device().address(), {}, IBV_QP_MIN_RNR_TIMER);  // Assigns the DCT number.
}

void DcIface::create_dci() {
  ibv_qp_init_attr_ex attributes = sender_attributes(DcQueue::kMaxInline);
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.srq = nullptr;
  if (max_inline_reply() != 0) {
    // libmlx5 turns scatter-to-CQE off on a DCI that is created with send_ops_flags. Without those flags it
    // leaves more than kMaxWqe bytes for each WQE anyway.
    attributes.comp_mask &= ~uint32_t{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS};
    attributes.cap.max_inline_data = 0;
  }
  Dci& dci = dcis_.emplace_back(*this, dcis_.size(), create_qp(attributes, dc_attributes(MLX5DV_DCTYPE_DCI)));
  watch(dci.qp->qp_num, dci);
  start(dci);
}

void DcIface::start(Dci& dci) {
  move_to_init(device(), dci.qp.get(), /*responds=*/false);
  move_to_rtr(device(), dci.qp.get(), device().address(), {}, 0);
  move_to_rts(*this, dci.qp.get(), 0, kMaxReads);
}

/// Takes a DCI through RESET, which is the only way out of the error state, and cancels its WQEs without
/// CQEs.
void DcIface::restart(Dci& dci) noexcept {
  ++restarts_;
  try {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_RESET;
    check_verbs(ibv_modify_qp(dci.qp.get(), &attributes, IBV_QP_STATE), "ibv_modify_qp to RESET");
    purge(dci.qp->qp_num);
    dci.queue.rewind();
    dci.batch_room = dci.batch();
    start(dci);
  } catch (const Error& error) {
    fail_all(Status::kIoError, fmt::format("a DC initiator could not be restarted: {}", error.what()));
  }
}

std::unique_ptr<Endpoint> DcIface::create_endpoint() { return std::make_unique<DcEndpoint>(*this); }

unsigned DcIface::poll() noexcept {
  const unsigned events = poll_cqs<DcQueue>();
  if (!waiting_.empty()) serve_waiting();
  return events;
}

Counters DcIface::counters() const {
  Counters all = Mlx5Iface::counters();
  all["dc.waits"] = waits_;
  all["dc.restarts"] = restarts_;
  return all;
}

Blob DcEndpoint::address() const {
  return to_blob(DcAddress{describe_self(pool().dct_->qp_num, 0), pool().key_});
}

void DcEndpoint::connect(const Blob& peer_address) {
  const auto peer = from_blob<DcAddress>(peer_address);
  const Device& device = iface_.device();
  if (peer.common.port.mtu != device.address().mtu) {
    throw Error(Fault::kCannotStart,
                fmt::format("DC needs one MTU at all ends, but it is {} here and {} there",
                            device.address().mtu, peer.common.port.mtu),
                "give the smaller with -m");
  }
  meet(peer.common);
  // On RoCE only the kernel knows the MAC address, so the address vector is copied from an address handle.
  handle_ = device.address_handle(peer.common.port);
  route_.vector = *memory_of(handle_.get(), &mlx5dv_obj::ah, MLX5DV_OBJ_AH).av;
  route_.vector.key.dc_key = htobe64(peer.key);
  route_.vector.dqp_dct = htobe32((peer.common.qp_number & 0xffffff) | MLX5_EXTENDED_UD_AV);
}

}  // namespace uctool::mlx5

namespace uctool {

constexpr SettingTable kDcMlx5Tables[] = {kMemorySettings, kRegistrationSettings, kReliableSettings,
                                          kMlx5Settings, kDcSettings};
constexpr TransportInfo kDcMlx5Transport{.name = "dc_mlx5",
                                         .description = "dynamic connections, driving mlx5 queues directly",
                                         .needs = TransportInfo::Needs::kMlx5Device,
                                         .qp_type = TransportInfo::QpType::kDc,
                                         .settings = kDcMlx5Tables,
                                         .open = make_iface<mlx5::DcIface>,
                                         .select_loop = select_dc_mlx5_loop};

}  // namespace uctool
