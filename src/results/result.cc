#include "results/result.h"

#include <fmt/core.h>

namespace uctool {

std::string Result::changes_text() const {
  std::string text = changes[0].empty() ? "" : "here: " + describe(changes[0]);
  if (!changes[1].empty())
    text += fmt::format("{}at {}: {}", text.empty() ? "" : "; ", peer, describe(changes[1]));
  return text;
}

std::optional<Trouble> Result::worst_trouble() const {
  std::optional<Trouble> worst;
  for (const std::vector<CounterChange>& end : changes) {
    if (!end.empty()) worst = std::min(end[0].trouble, worst.value_or(end[0].trouble));
  }
  return worst;
}

std::string Thresholds::instability(const Result& row) const {
  if (row.worst_trouble().value_or(Trouble::kCongestion) <= Trouble::kBadSignal) return row.changes_text();
  const Gaps gaps = row.gaps.value_or(Gaps{});
  if (max_stall && gaps.longest > *max_stall) {
    return fmt::format("nothing arrived for {:.3g} s, which is above --max-stall, {:g} s",
                       seconds(gaps.longest), seconds(*max_stall));
  }
  if (!max_stall && gaps.longest_unusual > std::chrono::seconds(1))
    return fmt::format("the traffic stalled for {:.3g} s", seconds(gaps.longest_unusual));
  if (max_loss_share && row.loss_share > max_loss_share) {
    return fmt::format("{:.3g}% of the packets were lost, which is above --max-loss, {:g}%",
                       100 * *row.loss_share, 100 * *max_loss_share);
  }
  return {};
}

std::string Thresholds::shortfall(const Result& row) const {
  if (row.bandwidth && row.bandwidth->bytes_per_s() < min_bytes_per_s.value_or(0)) {
    return fmt::format("{:.4g} Gb/s is below --min-bw, {:.4g} Gb/s", row.bandwidth->bytes_per_s() * 8e-9,
                       *min_bytes_per_s * 8e-9);
  }
  if (row.bandwidth && row.bandwidth->ops_per_s() < min_ops_per_s.value_or(0)) {
    return fmt::format("{:.0f} operations a second is below --min-rate, {:.0f}", row.bandwidth->ops_per_s(),
                       *min_ops_per_s);
  }
  if (row.latency && max_latency_ns && row.latency->p50 > *max_latency_ns) {
    return fmt::format("the median latency of {:.1f} ns is above --max-lat, {:.1f} ns", row.latency->p50,
                       *max_latency_ns);
  }
  return {};
}

}  // namespace uctool
