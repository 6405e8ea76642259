#include "cli/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/units.h"

namespace uctool {
namespace {

constexpr uint64_t kMaxSize = uint64_t{1} << 40;
constexpr double kMaxNanoseconds = 1e9 * 3600 * 24 * 365;

[[noreturn]] void reject(std::string_view text, std::string_view wanted) {
  throw Error(Fault::kMisuse, fmt::format("'{}' is not {}", text, wanted));
}

/// Applies and removes a leading k, M, G or T.
Quantity with_decimal_prefix(std::string_view text) {
  Quantity quantity = parse_quantity(text);
  const size_t power =
      quantity.unit.empty() ? std::string::npos : std::string_view("kmgt").find(lower_case(quantity.unit)[0]);
  if (power == std::string::npos) return quantity;
  return {quantity.value * std::pow(1000.0L, static_cast<long double>(power + 1)), quantity.unit.substr(1)};
}

uint64_t parse_bounded_size(std::string_view text) {
  const uint64_t size = parse_size(text);
  if (size > kMaxSize) reject(text, "a size of at most 1T");
  return size;
}

}  // namespace

uint64_t parse_integer(std::string_view text, uint64_t min, uint64_t max) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const char* end = text.data() + text.size();
  uint64_t value = 0;
  const auto [rest, error] =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (error != std::errc() || rest != end || value < min || value > max) {
    reject(text, fmt::format("a whole number from {} to {}", min, max));
  }
  return value;
}

uint64_t parse_count(std::string_view text, uint64_t min) {
  const Quantity count = with_decimal_prefix(text);
  const long double whole = std::round(count.value);
  if (!count.unit.empty() || std::abs(count.value - whole) > 1e-6L || whole < static_cast<long double>(min) ||
      whole > 1e15L) {
    reject(text, fmt::format("a whole number from {} to 1e15", min));
  }
  return static_cast<uint64_t>(whole);
}

std::vector<uint64_t> parse_sizes(std::string_view text) {
  std::vector<uint64_t> sizes;
  for (const std::string& part : split_list(text)) {
    if (part.size() == 3 && part[0] == '0' && part.find_first_not_of("0123456789") == std::string::npos) {
      reject(text, "a list of sizes: write thousands without commas");
    }
    const size_t colon = part.find(':');
    const uint64_t first = parse_bounded_size(part.substr(0, colon));
    const uint64_t last = colon == std::string::npos ? first : parse_bounded_size(part.substr(colon + 1));
    if (last < first) reject(part, "a range from a smaller size to a larger");
    for (uint64_t size = first; size <= last; size = std::max<uint64_t>(2 * size, 1)) sizes.push_back(size);
  }
  return sizes;
}

double parse_nanoseconds(std::string_view text, bool needs_unit) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1},  {"us", 1e3},  {"µs", 1e3}, {"μs", 1e3},   {"usec", 1e3}, {"ms", 1e6},
      {"s", 1e9}, {"sec", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
  const Quantity time = parse_quantity(text);
  const std::string unit = time.unit.empty() && !needs_unit ? "s" : lower_case(time.unit);
  for (const auto& [name, nanoseconds] : kUnits) {
    const double value = static_cast<double>(time.value) * nanoseconds;
    if (name == unit && value > 0 && value <= kMaxNanoseconds) return value;
  }
  reject(text, "a time above zero and up to a year, such as 2us, 250ms or 10s");
}

Duration parse_duration(std::string_view text) {
  return std::chrono::ceil<Duration>(
      std::chrono::duration<double, std::nano>(parse_nanoseconds(text, false)));
}

double parse_rate(std::string_view text) {
  const Quantity rate = with_decimal_prefix(text);
  const std::string unit = lower_case(rate.unit);
  for (const std::string_view known : {"", "/s", "ops", "op/s", "ops/s", "pps", "msg/s"}) {
    if (unit == known) return static_cast<double>(rate.value);
  }
  reject(text, "a rate, such as 10M or 2.5M/s");
}

void parse_min_bandwidth(std::string_view text, Thresholds& thresholds) {
  if (const Quantity share = parse_quantity(text); share.unit == "%" && share.value <= 100) {
    thresholds.min_link_share = static_cast<double>(share.value) / 100;
    return;
  }
  // The case of the B decides between bits and bytes, so "G" alone is refused.
  const Quantity rate = with_decimal_prefix(text);
  const auto is = [&](std::string_view noun) {
    return rate.unit == noun || rate.unit == std::string(noun) + "/s" ||
           rate.unit == std::string(noun) + "ps";
  };
  if (!is("b") && !is("bit") && !is("B")) reject(text, "a bandwidth, such as 380Gb/s, 45GB/s or 95%");
  thresholds.min_bytes_per_s = static_cast<double>(rate.value) / (is("B") ? 1 : 8);
}

double parse_loss(std::string_view text) {
  const Quantity share = parse_quantity(text);
  if (share.value > 100 || (share.unit != "%" && (share.value != 0 || !share.unit.empty())))
    reject(text, "a percentage up to 100, such as 0.01%, or 0");
  return static_cast<double>(share.value) / 100;
}

std::array<MemoryType, 2> parse_memory(std::string_view text) {
  const std::vector<std::string> names = split_list(lower_case(text));
  const auto type = [&](std::string_view name) {
    const size_t colon = name.find(':');
    const auto kind =
        std::ranges::find(MemoryType::kNames, name.substr(0, colon)) - MemoryType::kNames.begin();
    MemoryType memory{static_cast<MemoryType::Kind>(std::min<ptrdiff_t>(kind, MemoryType::kCudaManaged))};
    if (names.size() > 2 || kind != memory.kind || (colon != std::string_view::npos && !memory.on_gpu()))
      reject(text, "host, huge, cuda[:N] or cuda-managed[:N], or one of those for each end");
    if (colon != std::string_view::npos)
      memory.gpu = static_cast<uint8_t>(parse_integer(name.substr(colon + 1), 0, UINT8_MAX));
    return memory;
  };
  return {type(names.front()), type(names.back())};
}

PortOptions parse_device(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == 0 || text.empty()) reject(text, "a device, such as mlx5_0 or mlx5_0:1");
  PortOptions requested{std::string(text.substr(0, colon)), std::nullopt};
  if (colon != std::string_view::npos)
    requested.port = static_cast<uint8_t>(parse_integer(text.substr(colon + 1), 1, 255));
  return requested;
}

}  // namespace uctool
