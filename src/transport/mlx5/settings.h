#pragma once

#include "transport/verbs/reliable/settings.h"

namespace uctool {

inline constexpr SettingInfo kIbIndirectAtomic{
    "ib.indirect_atomic", "n", "y|n", 0, 0, "Atomics reach their target through an indirect key"};
inline constexpr SettingInfo kMlx5Devx{
    "mlx5.devx", "try", "try|y|n", 0, 0, "Use DEVX, for capability queries and indirect keys"};
inline constexpr SettingInfo kMlx5Blueflame{
    "mlx5.blueflame",
    "y",
    "y|n",
    0,
    0,
    "Copy a lone work request to the device with its doorbell, where the device allows"};
inline constexpr const SettingInfo* kMlx5Settings[] = {&kIbIndirectAtomic, &kMlx5Devx, &kMlx5Blueflame};

}  // namespace uctool
