#pragma once

#include "transport/core/transport_info.h"
#include "transport/mlx5/send_queue.h"
#include "transport/verbs/rc/rc_endpoint.h"

namespace uctool {

using RcMlx5Endpoint = RcEndpoint<mlx5::SendQueue<mlx5::Connected>>;

/// Reliable connections on ConnectX-4 and later, writing the device's queues directly.
extern const TransportInfo kRcMlx5Transport;
PostLoop select_rc_mlx5_loop(const Op& op, Layout layout, uint64_t size);

}  // namespace uctool
