#pragma once

#include "transport/verbs/device/settings.h"

namespace uctool {

inline constexpr SettingInfo kIbSegSize{
    "ib.seg_size", "8K",     "",
    256,           16 << 20, "Largest active message or bcopy operation; longer ones go in fragments"};
inline constexpr SettingInfo kIbRxQueueLen{
    "ib.rx_queue_len",
    "511",
    "",
    64,
    32767,
    "Receive buffers shared by all endpoints; raised if there are too many endpoints for it"};
inline constexpr SettingInfo kIbMaxInline{
    "ib.max_inline",
    "192",
    "",
    0,
    192,
    "Most bytes to send inside a work request; the device may allow fewer"};
inline constexpr SettingInfo kIbTimeout{
    "ib.timeout", "16", "", 1, 31, "Wait 4.096 us x 2^N for an acknowledgement"};
inline constexpr SettingInfo kIbRetryCount{
    "ib.retry_count", "6", "", 0, 7, "Retransmissions before the device gives up on the peer"};
inline constexpr SettingInfo kIbTxInlineResp{
    "ib.tx_inline_resp",
    "0",
    "0|32|64",
    0,
    0,
    "Replies of up to this many bytes land in the completion entry (mlx5 devices)"};
inline constexpr const SettingInfo* kReliableSettings[] = {&kIbSegSize, &kIbRxQueueLen, &kIbMaxInline,
                                                           &kIbTimeout, &kIbRetryCount, &kIbTxInlineResp};

}  // namespace uctool
