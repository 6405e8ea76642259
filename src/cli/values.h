#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "results/result.h"
#include "transport/verbs/device/path.h"

// Reads option values as people type them. Each throws a Fault::kMisuse that quotes the text.
namespace uctool {

/// Decimal, or hexadecimal after "0x".
uint64_t parse_integer(std::string_view text, uint64_t min, uint64_t max);
/// "10000", "1e6" or "10k"; k, M and G are powers of 1000.
uint64_t parse_count(std::string_view text, uint64_t min);
/// "8", "8,4K,1M" or, in doublings, "8:1M".
std::vector<uint64_t> parse_sizes(std::string_view text);
/// "10s", "250ms" or "2us". A bare number is of seconds, unless `needs_unit`.
double parse_nanoseconds(std::string_view text, bool needs_unit);
Duration parse_duration(std::string_view text);
/// "10M" or "2.5M/s".
double parse_rate(std::string_view text);
/// "380Gb/s", "45GB/s" or "95%".
void parse_min_bandwidth(std::string_view text, Thresholds& thresholds);
/// "0.01%" or "0", as a share of 1.
double parse_loss(std::string_view text);
/// "huge", or "host,huge" for this end and the far end.
std::array<MemoryType, 2> parse_memory(std::string_view text);
/// "mlx5_0" or "mlx5_0:1".
PortOptions parse_device(std::string_view text);

}  // namespace uctool
