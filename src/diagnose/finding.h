#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/verdict.h"

namespace uctool {

/// The verdicts that a finding may have. What could not be read is kUnknown, never kOk.
inline constexpr std::array kFindingVerdicts = {Verdict::kOk, Verdict::kUnknown, Verdict::kNote,
                                                Verdict::kWarn, Verdict::kFail};

/// A verdict's index in kFindingVerdicts, which is also its value for Prometheus.
inline size_t rank(Verdict level) {
  return static_cast<size_t>(std::ranges::find(kFindingVerdicts, level) - kFindingVerdicts.begin());
}

/// The outcome of one check. Its text may come from a peer or a saved tree, so printers must escape it.
struct Finding {
  std::string check;  ///< A fixed name, such as "pcie_link". docs/doctor.md lists them.
  Verdict level = Verdict::kUnknown;
  std::string found;
  std::string advice{};  ///< Why it matters, and what mends it.
  std::string device{};  ///< Empty for the whole host.
  uint8_t port = 0;      ///< 0 for the whole device.

  std::string_view status() const { return name(level); }
  /// "mlx5_0:1", "mlx5_0" or "".
  std::string place() const { return port == 0 ? device : device + ":" + std::to_string(port); }
  /// "mlx5_0:1: the link is down"
  std::string text() const { return device.empty() ? found : place() + ": " + found; }
};

using Findings = std::vector<Finding>;

}  // namespace uctool
