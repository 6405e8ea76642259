#pragma once

#include "bench/run/job_fields.h"
#include "fabric/run/agent.h"
#include "session/host_fields.h"

// How a flow's plan and its outcome cross the control channel.
namespace uctool {

UCTOOL_FIELDS(AuthKey, secret, origin)
// Without the launcher: no peer may name a command to run.
UCTOOL_FIELDS(Destination, host, address, port, key)
UCTOOL_FIELDS(PortOptions, device, port)
UCTOOL_FIELDS(PathOptions, ends, gid_index, mtu, sl, traffic_class, pkey, rdma_cm)
UCTOOL_FIELDS(RouteConstraints, transport, path, settings)
UCTOOL_FIELDS(ConnectPlan, destination, route, threads, qps, depth, first_cpus, memory, spare_cpus, timeout)
UCTOOL_FIELDS(Thresholds, min_bytes_per_s, min_link_share, min_ops_per_s, max_latency_ns, max_stall,
              max_loss_share)
UCTOOL_FIELDS(Plan, test, connect, job, sizes, latency_size, depth_given, thresholds)

UCTOOL_FIELDS(Bandwidth, ops, bytes, seconds)
UCTOOL_FIELDS(Latency, half_round_trip, samples, min, p50, p99, p999, max, mean)
UCTOOL_FIELDS(Limit, name, text)
UCTOOL_FIELDS(CounterChange, name, trouble, rise, at_least)
UCTOOL_FIELDS(Result, layout, transport, device, native, bandwidth, latency, verified_bytes, errors, verdict,
              depth, reg_method, retransmissions, memory, staged, link_share, limit, changes, working_set,
              checked_share, loss_share, gaps)

namespace fabric {
UCTOOL_FIELDS(FlowOutcome, row, fault, reason, started, ended)
}  // namespace fabric

}  // namespace uctool
