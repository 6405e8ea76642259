#pragma once

#include "transport/core/settings.h"

namespace uctool {

inline constexpr SettingInfo kRegMethods{"reg.methods",
                                         "direct",
                                         "odp,rcache,direct",
                                         0,
                                         0,
                                         "Ways to register memory; the first that the device offers serves"};
inline constexpr SettingInfo kRegRcacheSize{
    "reg.rcache_size",
    "1G",
    "",
    0,
    uint64_t{1} << 40,
    "Most bytes that rcache keeps registered while nothing uses them"};
inline constexpr SettingInfo kRegOdpImplicit{
    "reg.odp_implicit", "n", "y|n", 0, 0, "odp uses one key for all local buffers, in place of one each"};
inline constexpr SettingInfo kRegOdpPrefetch{
    "reg.odp_prefetch", "y", "y|n", 0, 0, "odp has the device fault a buffer's pages in at once"};
inline constexpr SettingInfo kRegMtThresh{
    "reg.mt_thresh",
    "4G",
    "",
    1,
    uint64_t{1} << 40,
    "Buffers of this size or more are registered in chunks, by several threads"};
inline constexpr SettingInfo kRegMtChunk{"reg.mt_chunk",
                                         "2G",
                                         "",
                                         1 << 10,
                                         uint64_t{1} << 40,
                                         "Bytes in such a chunk, rounded up to a power of two"};
inline constexpr SettingInfo kRegMtBind{
    "reg.mt_bind", "n", "y|n", 0, 0, "Pin each of those threads to a CPU"};
inline constexpr const SettingInfo* kRegistrationSettings[] = {
    &kRegMethods,  &kRegRcacheSize, &kRegOdpImplicit, &kRegOdpPrefetch,
    &kRegMtThresh, &kRegMtChunk,    &kRegMtBind};

}  // namespace uctool
