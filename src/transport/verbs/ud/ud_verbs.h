#pragma once

#include "transport/core/transport_info.h"

namespace uctool {

/// Reliable, ordered messages over unreliable datagrams.
extern const TransportInfo kUdVerbsTransport;
PostLoop select_ud_verbs_loop(const Op& op, Layout layout, uint64_t size);

inline constexpr SettingInfo kUdWindow{
    "ud.window", "256", "", 1, 4096, "Most datagrams that an endpoint leaves unacknowledged"};
inline constexpr SettingInfo kUdTimeoutUs{
    "ud.timeout_us",
    "1000",
    "",
    100,
    10'000'000,
    "Microseconds without an acknowledgement before the peer is asked what it has lost"};
inline constexpr const SettingInfo* kUdSettings[] = {&kUdWindow, &kUdTimeoutUs};

}  // namespace uctool
