#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace uctool {

/// Gathers gauges, and gives them in Prometheus's text format, as node_exporter's textfile collector wants
/// it.
class PrometheusText {
 public:
  /// Names are the caller's own constants. Values may be any bytes, and stay text.
  using Labels = std::vector<std::pair<std::string, std::string>>;

  /// In any order. A sample replaces an earlier one with the same name and labels.
  void gauge(const std::string& name, const std::string& help, const Labels& labels, double value);
  std::string text() const;

 private:
  struct Family {
    std::string help;
    std::map<std::string, double> samples;
  };
  std::map<std::string, Family> families_;
};

}  // namespace uctool
