// The verdict for programs: JSON and Prometheus.
#include <ctime>
#include <nlohmann/json.hpp>

#include "cli/commands/fabric/verdict.h"
#include "cli/output/context.h"
#include "results/prometheus.h"
#include "results/sink.h"

namespace uctool {
namespace {

using Ordered = nlohmann::ordered_json;

Ordered or_null(double number) { return number > 0 ? Ordered(number) : Ordered(); }

std::string scope_of(const SuspectReport& suspect) {
  return std::string(fabric::kExtentNames.at(static_cast<size_t>(suspect.extent)));
}

Ordered rises(const std::vector<CounterChange>& changes) {
  Ordered sums = Ordered::object();
  for (const CounterChange& change : changes)
    sums[change.name] = sums.value(change.name, uint64_t{0}) + change.rise;
  return sums;
}

Ordered describe_suspect(const SuspectReport& suspect) {
  Ordered findings = Ordered::array();
  for (const Finding& finding : suspect.host_report.findings)
    findings.push_back(describe_finding(suspect.host, finding));
  for (const Finding& finding : suspect.peer_report.findings)
    findings.push_back(describe_finding(suspect.peer, finding));
  return {{"host", suspect.host},
          {"reason", suspect.reason},
          {"kind", suspect.kind},
          {"scope", scope_of(suspect)},
          {"peer", text_or_null(suspect.peer)},
          {"rail", text_or_null(suspect.rail)},
          {"findings", findings},
          {"counters", rises(suspect.host_report.changes)},
          {"peer_counters", rises(suspect.peer_report.changes)}};
}

Ordered describe_rail(const RailSummary& rail) {
  return {{"rail", text_or_null(rail.rail)},
          {"tl", text_or_null(rail.transport)},
          {"flows", rail.flows},
          {"measured", rail.measured},
          {"retested", rail.retested},
          {"cleared", rail.cleared},
          {"median_bytes_per_s", or_null(rail.median.bytes_per_s)},
          {"median_lat_ns", or_null(rail.median.latency_ns)},
          {"min_bytes_per_s", or_null(rail.limits.min_bytes_per_s)},
          {"max_lat_ns", or_null(rail.limits.max_latency_ns)},
          {"total_bytes_per_s", or_null(rail.total_bytes_per_s)}};
}

void add_gauges(PrometheusText& text, const RailSummary& rail) {
  const PrometheusText::Labels labels = {{"rail", rail.rail}};
  const auto if_measured = [&](const std::string& name, const std::string& help, double value) {
    if (value > 0) text.gauge("uctool_fabric_" + name, help, labels, value);
  };
  text.gauge("uctool_fabric_flows", "Flows that the pattern has.", labels, static_cast<double>(rail.flows));
  text.gauge("uctool_fabric_measured_flows", "Flows that were run.", labels,
             static_cast<double>(rail.measured));
  if_measured("median_bytes_per_second", "Bandwidth of the median flow.", rail.median.bytes_per_s);
  if_measured("median_latency_seconds", "Latency of the median flow.", rail.median.latency_ns * 1e-9);
  if_measured("total_bytes_per_second", "Bandwidth of flows that compete, together.", rail.total_bytes_per_s);
}

}  // namespace

Ordered FabricVerdict::json() const {
  Ordered all = {{"rails", Ordered::array()}, {"suspects", Ordered::array()}};
  for (const RailSummary& rail : rails) all["rails"].push_back(describe_rail(rail));
  for (const SuspectReport& suspect : suspects) all["suspects"].push_back(describe_suspect(suspect));
  return all;
}

std::string FabricVerdict::prometheus() const {
  PrometheusText text;
  const auto mark = [&](const std::string& host, double value) {
    text.gauge("uctool_fabric_host_suspect", "1 if the host is blamed, alone or in a pair.", {{"host", host}},
               value);
  };
  for (const std::string& host : hosts) mark(host, 0);
  for (const SuspectReport& suspect : suspects) {
    if (suspect.extent != fabric::Extent::kFabric) mark(suspect.host, 1);
    if (!suspect.peer.empty()) mark(suspect.peer, 1);
    text.gauge("uctool_fabric_suspect", "One for each suspect.",
               {{"host", suspect.host},
                {"peer", suspect.peer},
                {"rail", suspect.rail},
                {"kind", std::string(suspect.kind)},
                {"scope", scope_of(suspect)}},
               1);
  }
  for (const RailSummary& rail : rails) add_gauges(text, rail);
  text.gauge("uctool_fabric_suspects", "The number of suspects.", {}, static_cast<double>(suspects.size()));
  text.gauge("uctool_fabric_timestamp_seconds", "When the run ended.", {},
             static_cast<double>(std::time(nullptr)));
  return text.text();
}

}  // namespace uctool
