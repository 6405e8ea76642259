#pragma once

#include "transport/core/transport_info.h"
#include "transport/verbs/rc/rc_endpoint.h"
#include "transport/verbs/rc/verbs_queue.h"

namespace uctool {

using RcVerbsEndpoint = RcEndpoint<VerbsQueue>;

/// Reliable connections through libibverbs, on any InfiniBand or RoCE device.
extern const TransportInfo kRcVerbsTransport;
PostLoop select_rc_verbs_loop(const Op& op, Layout layout, uint64_t size);

}  // namespace uctool
