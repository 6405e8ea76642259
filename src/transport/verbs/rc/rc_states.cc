#include "transport/verbs/rc/rc_states.h"

#include <bit>

#include "transport/verbs/reliable/settings.h"

namespace uctool {

ibv_qp_init_attr_ex rc_attributes(const ReliableIface& iface, uint32_t max_inline, uint32_t max_sge) {
  ibv_qp_init_attr_ex attributes{};
  attributes.qp_type = IBV_QPT_RC;
  attributes.send_cq = iface.send_cq();
  attributes.recv_cq = iface.receive_cq();
  attributes.srq = iface.srq();
  attributes.cap.max_send_wr = iface.config().tx_depth;
  attributes.cap.max_send_sge = max_sge;
  attributes.cap.max_inline_data = max_inline;
  attributes.comp_mask = IBV_QP_INIT_ATTR_PD;
  attributes.pd = iface.device().pd();
  return attributes;
}

uint8_t reads_at_once(const Device& device, uint32_t peer_max_reads) {
  return static_cast<uint8_t>(
      std::min(peer_max_reads, static_cast<uint32_t>(device.limits().max_qp_init_rd_atom)));
}

void set_timeout_and_retries(const Settings& settings, ibv_qp_attr& attributes) {
  attributes.timeout = static_cast<uint8_t>(settings.number(kIbTimeout));
  attributes.retry_cnt = static_cast<uint8_t>(settings.number(kIbRetryCount));
  attributes.rnr_retry = 7;  // Infinite; credits keep the peer's SRQ from running dry.
}

void move_to_init(const Device& device, ibv_qp* qp, bool responds) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = device.path().port;
  attributes.pkey_index = device.path().pkey_index;
  attributes.qp_access_flags = device.remote_rights();
  const int mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | (responds ? IBV_QP_ACCESS_FLAGS : 0);
  check_verbs(ibv_modify_qp(qp, &attributes, mask), "ibv_modify_qp to INIT");
}

void move_to_rtr(const Device& device, ibv_qp* qp, const PortAddress& peer, ibv_qp_attr attributes,
                 int mask) {
  attributes.qp_state = IBV_QPS_RTR;
  attributes.ah_attr = device.route_to(peer);
  attributes.path_mtu =
      static_cast<ibv_mtu>(std::countr_zero(std::min(device.address().mtu, peer.mtu) / 128));
  attributes.min_rnr_timer = kRnrTimer;
  check_verbs(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | mask),
              "ibv_modify_qp to RTR", Cause::kAddressUnresolved);
}

void move_to_rts(const ReliableIface& iface, ibv_qp* qp, uint32_t psn, uint32_t max_reads) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = psn;
  attributes.max_rd_atomic = reads_at_once(iface.device(), max_reads);
  set_timeout_and_retries(iface.config().settings, attributes);
  check_verbs(ibv_modify_qp(qp, &attributes,
                            IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
              "ibv_modify_qp to RTS");
}

void move_to_error(ibv_qp* qp) noexcept {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(qp, &attributes, IBV_QP_STATE);  // Fails only if the device is gone.
}

void connect_rc(const ReliableIface& iface, ibv_qp* qp, const ReliableAddress& self,
                const ReliableAddress& peer) {
  move_to_init(iface.device(), qp, /*responds=*/true);
  ibv_qp_attr attributes{};
  attributes.dest_qp_num = peer.qp_number;
  attributes.rq_psn = peer.psn;
  attributes.max_dest_rd_atomic = static_cast<uint8_t>(self.max_reads);
  move_to_rtr(iface.device(), qp, peer.port, attributes,
              IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to_rts(iface, qp, self.psn, peer.max_reads);
}

}  // namespace uctool
