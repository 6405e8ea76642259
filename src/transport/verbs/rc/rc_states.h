#pragma once

#include "transport/verbs/reliable/reliable_iface.h"

// Making reliable QPs, and taking them through their states.
namespace uctool {

/// min_rnr_timer: a sender waits 0.64 ms after an RNR NAK.
inline constexpr uint8_t kRnrTimer = 12;

/// Attributes for an RC QP on the interface's shared queues.
ibv_qp_init_attr_ex rc_attributes(const ReliableIface& iface, uint32_t max_inline, uint32_t max_sge);

/// With `responds`, the QP takes remote reads, writes and atomics.
void move_to_init(const Device& device, ibv_qp* qp, bool responds);
/// Sets the fields of RTR that every kind of QP takes, and those of `mask`.
void move_to_rtr(const Device& device, ibv_qp* qp, const PortAddress& peer, ibv_qp_attr attributes, int mask);
/// `max_reads` is the peer's max_dest_rd_atomic.
void move_to_rts(const ReliableIface& iface, ibv_qp* qp, uint32_t psn, uint32_t max_reads);
/// Moves a QP to the error state, which flushes its WQEs.
void move_to_error(ibv_qp* qp) noexcept;

/// Takes a new RC QP through INIT and RTR to RTS.
void connect_rc(const ReliableIface& iface, ibv_qp* qp, const ReliableAddress& self,
                const ReliableAddress& peer);

/// max_rd_atomic: how many reads and atomics this end may have outstanding.
uint8_t reads_at_once(const Device& device, uint32_t peer_max_reads);
/// Sets `timeout` and `retry_cnt` from the settings, and an infinite `rnr_retry`.
void set_timeout_and_retries(const Settings& settings, ibv_qp_attr& attributes);

}  // namespace uctool
