#pragma once

#include "transport/core/transport_info.h"

namespace uctool {

/// TCP sockets, over IPv4 or IPv6.
extern const TransportInfo kTcpTransport;
PostLoop select_tcp_loop(const Op& op, Layout layout, uint64_t size);

inline constexpr SettingInfo kTcpCoalesce{
    "tcp.coalesce", "y", "y|n", 0, 0, "Small operations that are queued together share a system call"};
inline constexpr const SettingInfo* kTcpSettings[] = {&kTcpCoalesce};

}  // namespace uctool
