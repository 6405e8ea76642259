#pragma once

#include "transport/core/transport_info.h"

namespace uctool {

/// Shared memory between two processes on one host.
extern const TransportInfo kShmTransport;

}  // namespace uctool
