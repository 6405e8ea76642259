#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "fabric/run/fabric.h"

namespace uctool {

/// A suspect, in words.
struct SuspectReport {
  std::string host;
  std::string reason;
  std::string_view kind;  ///< "dead", "error", "corrupt", "unstable" or "slow"
  fabric::Extent extent = fabric::Extent::kHost;
  std::string peer{};
  std::string rail{};
  fabric::HostReport host_report{};
  fabric::HostReport peer_report{};
};

/// The figures of one rail. What was not measured is 0.
struct RailSummary {
  std::string rail;
  std::string transport;
  size_t flows = 0;
  size_t measured = 0;
  size_t retested = 0;
  size_t cleared = 0;
  size_t worked = 0;
  fabric::FlowFigures median{};
  fabric::Limits limits{};
  double total_bytes_per_s = 0;

  static RailSummary of(const fabric::RailReport& report);
  std::string text() const;
};

/// What a run has found so far, in each of its forms.
struct FabricVerdict {
  std::vector<std::string> hosts;
  std::vector<RailSummary> rails;
  std::vector<SuspectReport> suspects;

  void add(const fabric::RailReport& report);

  /// The verdict for people. The lines hold peers' text, so they need printable().
  std::vector<std::string> lines() const;
  nlohmann::ordered_json json() const;
  std::string prometheus() const;
};

}  // namespace uctool
