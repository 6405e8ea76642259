#include "base/units.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace uctool {
namespace {

constexpr std::string_view kPrefixes = "kmgt";
/// Leaves room in a double for any unit's factor.
constexpr long double kMaxQuantity = 1e100L;

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; end != text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    parts.emplace_back(trimmed(text.substr(start, end - start)));
  }
  if (parts.empty()) parts.emplace_back();
  return parts;
}

Quantity parse_quantity(std::string_view text) {
  // A copy, since libstdc++ 12 reads a long double as far as a null, whatever end it is given.
  const std::string number(trimmed(text));
  Quantity quantity;
  const auto [rest, error] = std::from_chars(number.data(), number.data() + number.size(), quantity.value);
  if (error != std::errc() || !std::isfinite(quantity.value) || std::signbit(quantity.value)) {
    throw Error(Fault::kMisuse, fmt::format("'{}' is not a number of zero or more", text));
  }
  if (quantity.value > kMaxQuantity) throw Error(Fault::kMisuse, fmt::format("'{}' is too large", text));
  quantity.unit = trimmed({rest, number.data() + number.size()});
  return quantity;
}

uint64_t parse_size(std::string_view text) {
  const Quantity quantity = parse_quantity(text);
  std::string unit = lower_case(quantity.unit);
  long double bytes = quantity.value;
  if (const size_t power = unit.empty() ? std::string::npos : kPrefixes.find(unit[0]);
      power != std::string::npos) {
    bytes = std::ldexp(bytes, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.ends_with("ib") && unit.size() == 3 ? 2 : 1);
  }
  if ((!unit.empty() && unit != "b") || bytes != std::floor(bytes) || bytes > 0x1p60L) {
    throw Error(Fault::kMisuse, fmt::format("'{}' is not a size, such as 8, 4K or 1MiB", text));
  }
  return static_cast<uint64_t>(bytes);
}

std::string format_size(uint64_t bytes) {
  size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power < kPrefixes.size(); ++power) bytes /= 1024;
  return power == 0 ? std::to_string(bytes) : fmt::format("{}{}", bytes, "KMGT"[power - 1]);
}

}  // namespace uctool
