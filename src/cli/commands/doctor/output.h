#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "diagnose/finding.h"
#include "results/sink.h"

// How `doctor` shows its findings.
namespace uctool {

/// The findings about one host, or about the path to it.
struct Section {
  std::string host;
  std::string title;
  Findings findings;
  bool always_in_full = false;  ///< Whether the table lists what passed too.

  size_t count(Verdict level) const {
    return static_cast<size_t>(std::ranges::count(findings, level, &Finding::level));
  }
};

std::vector<Column> finding_columns();
std::vector<Value> finding_values(const std::string& host, const Finding& finding);

/// For people: the worst first, and a finding that several ports share only once. Unless `all`, what passed
/// or is unknown is only summed up.
std::string findings_as_text(const std::vector<Section>& sections, bool all, bool colour);
std::string findings_as_prometheus(const std::vector<Section>& sections);

}  // namespace uctool
