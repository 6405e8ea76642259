#include "results/show.h"

#include <fmt/core.h>

#include "base/units.h"

namespace uctool {
namespace {

/// Three significant digits or more, in the largest of `units` that keeps the number at 1 or above.
std::string scaled(double value, double step, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.{}f} {}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, *unit);
}

}  // namespace

std::string show_size(const Value& value) { return format_size(std::get<uint64_t>(value)); }
std::string show_time(const Value& value) {
  return scaled(std::get<double>(value), 1000, {"ns", "us", "ms", "s"});
}
std::string show_rate(const Value& value) {
  return scaled(std::get<double>(value), 1000, {"/s", "k/s", "M/s", "G/s"});
}
std::string show_bits(const Value& value) {
  return scaled(std::get<double>(value) * 8, 1000, {"b/s", "kb/s", "Mb/s", "Gb/s"});
}
std::string show_yes_no(const Value& value) { return std::get<bool>(value) ? "yes" : "no"; }

}  // namespace uctool
