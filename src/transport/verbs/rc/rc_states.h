#pragma once

#include "transport/verbs/reliable/reliable_iface.h"

// Making reliable queue pairs, and taking them through their states.
namespace uctool {

/// How long a sender waits when no receive is posted: 0.64 ms.
inline constexpr uint8_t kRnrTimer = 12;

/// Attributes for an RC queue pair on the interface's shared queues.
ibv_qp_init_attr_ex rc_attributes(const ReliableIface& iface, uint32_t max_inline, uint32_t max_sge);

/// With `responds`, peers may read, write and run atomics through it.
void move_to_init(const Device& device, ibv_qp* qp, bool responds);
/// Sets the fields of RTR that every kind of queue pair takes, and those of `mask`.
void move_to_rtr(const Device& device, ibv_qp* qp, const PortAddress& peer, ibv_qp_attr attributes, int mask);
/// `max_reads` is how many reads and atomics the peer answers at once.
void move_to_rts(const ReliableIface& iface, ibv_qp* qp, uint32_t psn, uint32_t max_reads);
/// Stops the device from working on a queue pair.
void move_to_error(ibv_qp* qp) noexcept;

/// Takes a new RC queue pair through INIT and RTR to RTS.
void connect_rc(const ReliableIface& iface, ibv_qp* qp, const ReliableAddress& self,
                const ReliableAddress& peer);

/// How many reads and atomics this end may have outstanding.
uint8_t reads_at_once(const Device& device, uint32_t peer_max_reads);
/// Sets how long, and how often, a queue pair tries before it gives up.
void set_timeout_and_retries(const Settings& settings, ibv_qp_attr& attributes);

}  // namespace uctool
