#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace uctool {

/// A decimal number and whatever follows it, as in "1.5us" or "4 KiB".
struct Quantity {
  long double value = 0;
  std::string unit;
};

/// This and parse_size() throw a Fault::kMisuse that quotes the text.
Quantity parse_quantity(std::string_view text);
/// K, M, G and T are powers of 1024, in either case, with or without "B" or "iB".
uint64_t parse_size(std::string_view text);

/// "8", "4K" or "1M" where the size is a whole number of them; parse_size() reads it back.
std::string format_size(uint64_t bytes);

/// The parts between commas, without the spaces around them.
std::vector<std::string> split_list(std::string_view text);

std::string lower_case(std::string_view text);
/// Without the spaces at either end.
std::string_view trimmed(std::string_view text);

}  // namespace uctool
