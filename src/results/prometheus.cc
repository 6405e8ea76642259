#include "results/prometheus.h"

#include <fmt/core.h>

#include <cmath>

namespace uctool {
namespace {

/// One byte that is not UTF-8 would make a collector drop the whole file, so only printable ASCII is kept.
std::string label_value(const std::string& text) {
  std::string safe;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') safe += '\\';
    safe += byte < 0x20 || byte >= 0x7f ? fmt::format("\\\\x{:02x}", byte) : std::string(1, c);
  }
  return safe;
}

std::string number(double value) {
  if (std::isfinite(value)) return fmt::format("{}", value);
  return std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
}

}  // namespace

void PrometheusText::gauge(const std::string& name, const std::string& help, const Labels& labels,
                           double value) {
  std::string list;
  for (const auto& [label, text] : labels)
    list += fmt::format("{}{}=\"{}\"", list.empty() ? "{" : ",", label, label_value(text));
  Family& family = families_[name];
  family.help = help;
  family.samples[list.empty() ? list : list + "}"] = value;
}

std::string PrometheusText::text() const {
  std::string text;
  for (const auto& [name, family] : families_) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, family.help);
    for (const auto& [labels, value] : family.samples)
      text += fmt::format("{}{} {}\n", name, labels, number(value));
  }
  return text;
}

}  // namespace uctool
