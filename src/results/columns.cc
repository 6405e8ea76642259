#include "results/columns.h"

#include <fmt/core.h>

#include <cmath>

#include "results/show.h"

namespace uctool {
namespace {

enum class Group : uint8_t { kAlways, kLatency, kBandwidth, kInterval, kLink, kGpu };

struct ResultColumn {
  Column column;
  Value (*get)(const Result&);
  Group group = Group::kAlways;
};

template <auto Member>
Value bandwidth(const Result& row) {
  return row.bandwidth ? Value(std::invoke(Member, *row.bandwidth)) : Value();
}

/// To a tenth of a nanosecond; more digits would be noise.
template <double Latency::*Member>
Value latency(const Result& row) {
  return row.latency ? Value(std::round((*row.latency).*Member * 10) / 10) : Value();
}

Value latency_kind(const Result& row) {
  return row.latency ? value_of(row.latency->half_round_trip ? "half_rtt" : "rtt") : Value();
}

/// In a mix, only the row "all" shows a share of the link's rate: each operation has just a part of the time.
Value shown_share(const Result& row) {
  return row.test == "mix" && row.op != "all" ? Value() : value_of(row.link_share);
}
std::string show_share(const Value& value) { return fmt::format("{:.0f}%", 100 * std::get<double>(value)); }
/// The share of operations that were checked, never rounded up to 100% or down to 0%.
std::string show_checked(const Value& value) {
  const double percent = 100 * std::get<double>(value);
  return percent >= 1 || percent == 0 ? fmt::format("{:.0f}%", std::floor(percent))
         : percent >= 0.01            ? fmt::format("{:.2f}%", percent)
                                      : "<0.01%";
}

const std::vector<ResultColumn>& table() {
  using enum field::Field;
  using R = const Result&;
  static const std::vector<ResultColumn> columns = {
      {{name(kTest), ""}, [](R r) { return value_of(r.test); }},
      {{name(kOp), "op", -5}, [](R r) { return value_of(r.op); }},
      {{name(kLayout), "layout", -9}, [](R r) { return r.layout ? value_of(name(*r.layout)) : Value(); }},
      {{name(kTl), ""}, [](R r) { return value_of(r.transport); }},
      {{name(kDevice), ""}, [](R r) { return value_of(r.device); }},
      {{name(kPeer), ""}, [](R r) { return value_of(r.peer); }},
      {{"native", "native", -6, show_yes_no}, [](R r) { return value_of(r.native); }},
      {{name(kSize), "size", 6, show_size}, [](R r) { return value_of(r.size); }},
      {{"ops", "ops", 10}, bandwidth<&Bandwidth::ops>, Group::kBandwidth},
      {{"bytes", ""}, bandwidth<&Bandwidth::bytes>},
      {{name(kSeconds), ""}, bandwidth<&Bandwidth::seconds>},
      {{name(kOpsPerS), "rate", 9, show_rate}, bandwidth<&Bandwidth::ops_per_s>, Group::kBandwidth},
      {{name(kBytesPerS), "bandwidth", 10, show_bits}, bandwidth<&Bandwidth::bytes_per_s>, Group::kBandwidth},
      {{"", "of link", 7, show_share}, shown_share, Group::kLink},
      {{name(kLatKind), "latency", -8}, latency_kind, Group::kLatency},
      {{"lat_samples", ""}, [](R r) { return r.latency ? Value(r.latency->samples) : Value(); }},
      {{"lat_min_ns", ""}, latency<&Latency::min>},
      {{name(kLatP50), "median", 7, show_time}, latency<&Latency::p50>, Group::kLatency},
      {{name(kLatP99), "p99", 7, show_time}, latency<&Latency::p99>, Group::kLatency},
      {{name(kLatP999), ""}, latency<&Latency::p999>},
      {{name(kLatMax), "max", 7, show_time}, latency<&Latency::max>, Group::kLatency},
      {{"lat_mean_ns", ""}, latency<&Latency::mean>},
      {{"verified_bytes", ""}, [](R r) { return value_of(r.verified_bytes); }},
      {{"", "checked", 7, show_checked}, [](R r) { return value_of(r.checked_share); }},
      {{"errors", ""}, [](R r) { return value_of(r.errors); }},
      {{"seed", ""}, [](R r) { return Value(r.seed); }},
      {{name(kStatus), "status", -9}, [](R r) { return value_of(name(r.verdict)); }},
      {{name(kDepth), ""}, [](R r) { return Value(uint64_t{r.depth}); }},
      {{name(kQps), ""}, [](R r) { return Value(uint64_t{r.qps}); }},
      {{name(kThreads), ""}, [](R r) { return Value(uint64_t{r.threads}); }},
      {{name(kBidirectional), ""}, [](R r) { return Value(r.bidirectional); }},
      {{name(kWorkingSet), ""}, [](R r) { return value_of(r.working_set); }},
      {{"reg_method", ""}, [](R r) { return value_of(r.reg_method); }},
      {{"retransmissions", ""}, [](R r) { return value_of(r.retransmissions); }},
      {{name(kInterval), "interval", 8}, [](R r) { return value_of(r.interval); }, Group::kInterval},
      {{"worst_bytes_per_s", "worst", 10, show_bits},
       [](R r) { return value_of(r.worst_bytes_per_s); },
       Group::kInterval},
      {{"longest_stall_ns", "stall", 7, show_time},
       [](R r) { return r.gaps ? Value(std::round(seconds(r.gaps->longest) * 1e9)) : Value(); },
       Group::kInterval},
      {{"link_share", ""}, [](R r) { return value_of(r.link_share); }},
      {{"limit", "limit", -1}, [](R r) { return r.limit ? value_of(r.limit->name) : Value(); }, Group::kLink},
      {{"counter_changes", ""}, [](R r) { return value_of(std::string_view(r.changes_text())); }},
      {{name(kMem), ""}, [](R r) { return value_of(r.memory[0]); }},
      {{name(kPeerMem), ""}, [](R r) { return value_of(r.memory[1]); }},
      {{"staged", "staged", -6, show_yes_no}, [](R r) { return value_of(r.staged); }, Group::kGpu},
      {{"checked_share", ""}, [](R r) { return value_of(r.checked_share); }},
      {{"loss_share", ""}, [](R r) { return value_of(r.loss_share); }},
      {{"time", ""}, [](R r) { return timestamp(r.time); }},
  };
  return columns;
}

}  // namespace

std::vector<Column> result_columns(bool latency, bool bandwidth, bool intervals, bool link, bool gpu) {
  const std::array shown = {true, latency, bandwidth, intervals, bandwidth && link, gpu};
  std::vector<Column> columns;
  for (const ResultColumn& entry : table()) {
    Column& column = columns.emplace_back(entry.column);
    if (!shown.at(static_cast<size_t>(entry.group))) column.title.clear();
  }
  return columns;
}

std::vector<Value> result_values(const Result& row) {
  std::vector<Value> values;
  values.reserve(table().size());
  for (const ResultColumn& entry : table()) values.push_back(entry.get(row));
  return values;
}

}  // namespace uctool
