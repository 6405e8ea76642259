#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "fabric/analysis/evidence.h"
#include "results/read/row.h"

// The rows of `uctool fabric`, in a form small enough for millions of them.
namespace uctool::report {

struct Flow {
  uint32_t source;  ///< Indexes Fabric::hosts, as `peer` does.
  uint32_t peer;
  float bytes_per_s;
  float latency_ns;
  uint16_t reason;  ///< Indexes Fabric::reasons.
  Verdict state;    ///< kPass for any status that is better than kSlow.
  bool retest;

  std::pair<uint32_t, uint32_t> ends() const { return {source, peer}; }
  double figure(Field field) const { return field == kBytesPerS ? bytes_per_s : latency_ns; }
};

struct Rail {
  Row like;                 ///< The rail's first row that did not fail.
  std::vector<Flow> flows;  ///< One for each direction of a pair, ordered by ends().
  std::vector<Flow> lost;   ///< One for each host that was lost, which is its `source`.
  double median_bytes_per_s = kNothing;
  double median_latency_ns = kNothing;

  /// Its flows as `fabric` analyses them. Of those that passed, `slow` says which count as slow.
  fabric::Evidence evidence(size_t hosts, const std::function<bool(const Flow&)>& slow) const;
  double median(Field field) const { return field == kBytesPerS ? median_bytes_per_s : median_latency_ns; }
};

struct Fabric {
  std::vector<std::string> hosts;  ///< Sorted, with node9 before node10.
  std::map<std::string, Rail> rails;
  std::vector<std::string> reasons{""};

  /// The host's index, or the size of `hosts` if there is none of that name.
  uint32_t find(const std::string& host) const;
  std::string label(const Flow& flow) const;
};

class FabricBuilder {
 public:
  void add(const Row& row);
  /// Merges each flow's rows: its last retest gives the figures, but a failure in any row stays.
  Fabric finish() &&;

 private:
  uint32_t host(const std::string& name);
  uint16_t reason(const Row& row);

  Fabric fabric_;
  std::unordered_map<std::string, uint32_t> hosts_;
};

}  // namespace uctool::report
