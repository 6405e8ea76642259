// Gives one text to every parser of options and settings. Each must refuse it as a misuse, or keep its word.
#include "cli/values.h"

#include <cmath>

#include "base/error.h"
#include "base/units.h"
#include "fuzz.h"
#include "transport/core/settings.h"
#include "transport/registry.h"

namespace uctool {
namespace {

void size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  REQUIRE(bytes <= uint64_t{1} << 60);
  REQUIRE(parse_size(format_size(bytes)) == bytes);
}

void sizes(std::string_view text) {
  const std::vector<uint64_t> all = parse_sizes(text);
  REQUIRE(all.size() >= split_list(text).size());
  for (const uint64_t bytes : all) REQUIRE(bytes <= uint64_t{1} << 40);
}

void integer(std::string_view text) {
  const uint64_t value = parse_integer(text, 3, 70000);
  REQUIRE(value >= 3 && value <= 70000);
  const bool hexadecimal = text.find_first_of("xX") != std::string_view::npos;
  REQUIRE(value == std::stoull(std::string(text), nullptr, hexadecimal ? 16 : 10));
}

void count(std::string_view text) {
  const uint64_t value = parse_count(text, 1);
  REQUIRE(value >= 1 && value <= 1'000'000'000'000'000);
}

void duration(std::string_view text) {
  const Duration value = parse_duration(text);
  REQUIRE(value > Duration::zero() && value <= std::chrono::days(365));
}

void rate(std::string_view text) {
  const double value = parse_rate(text);
  REQUIRE(std::isfinite(value) && value >= 0);
}

void bandwidth(std::string_view text) {
  Thresholds limits;
  parse_min_bandwidth(text, limits);
  REQUIRE(limits.min_link_share.has_value() != limits.min_bytes_per_s.has_value());
  REQUIRE(limits.min_link_share.value_or(0) <= 1 && std::isfinite(limits.min_bytes_per_s.value_or(0)));
}

void memory(std::string_view text) {
  const auto [near, far] = parse_memory(text);
  REQUIRE((near.kind == MemoryType::kHuge || far.kind == MemoryType::kHuge) ==
          (lower_case(text).find("huge") != std::string::npos));
}

void device(std::string_view text) {
  const PortOptions wish = parse_device(text);
  REQUIRE(!wish.device.empty() && text.starts_with(wish.device) && wish.port != 0);
}

void setting(std::string_view text) {
  Settings settings;
  assign(settings, text);
  for (const SettingInfo* setting : all_settings()) {
    const SettingInfo& info = *setting;
    if (!settings.has(info)) continue;
    const std::string value = settings.text(info);
    REQUIRE(text == std::string(info.key) + "=" + value);
    if (info.choices.empty()) {
      REQUIRE(settings.number(info) >= info.min && settings.number(info) <= info.max);
      continue;
    }
    for (const std::string& word : split_list(value))
      REQUIRE(!word.empty() && info.choices.find(word) != std::string_view::npos);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::vector<std::string> seeds{"8,4KiB,0:1M", "0x1f",  "1e6",       "250ms",   "2.5M/s",
                                 "380Gb/s",     "95.5%", "host,huge", "mlx5_0:1"};
  for (const SettingInfo* setting : all_settings())
    seeds.push_back(std::string(setting->key) + "=" + std::string(setting->default_value));
  fuzz::sow(seeds);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t length) {
  for (const auto parse : {size, sizes, integer, count, duration, rate, bandwidth, memory, device, setting}) {
    try {
      parse({reinterpret_cast<const char*>(data), length});
    } catch (const Error& error) {
      REQUIRE(error.fault == Fault::kMisuse);
    }
  }
  return 0;
}

}  // namespace uctool
