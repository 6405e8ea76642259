#pragma once

#include "transport/core/transport_info.h"

namespace uctool {

/// Dynamically connected QPs, on the queues of rc_mlx5.
extern const TransportInfo kDcMlx5Transport;
PostLoop select_dc_mlx5_loop(const Op& op, Layout layout, uint64_t size);

inline constexpr SettingInfo kDcInitiators{
    "dc.initiators", "8", "", 1, 256, "DC initiators that the endpoints share"};
inline constexpr const SettingInfo* kDcSettings[] = {&kDcInitiators};

}  // namespace uctool
