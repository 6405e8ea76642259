#pragma once

#include "transport/core/transport_info.h"

namespace uctool {

/// An interface whose endpoints reach only each other: the cost of the tool with no transport.
extern const TransportInfo kSelfTransport;

}  // namespace uctool
