#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/verdict.h"
#include "diagnose/limits.h"
#include "transport/core/operation.h"

// Results, and their way to a file and back. A run fills in a Result for each row; columns.h turns it into
// Values, and a Sink (sink.h) writes those to an OutputFile as a table, CSV or JSON. read/ parses CSV and
// JSON back into Rows for `report`.
namespace uctool {

/// The verdicts that a row may have.
inline constexpr std::array kRowVerdicts = {Verdict::kPass,     Verdict::kUnchecked,   Verdict::kSlow,
                                            Verdict::kUnstable, Verdict::kInterrupted, Verdict::kError,
                                            Verdict::kCorrupt};

struct Bandwidth {
  uint64_t ops = 0;
  uint64_t bytes = 0;
  double seconds = 0;

  double ops_per_s() const { return static_cast<double>(ops) / seconds; }
  double bytes_per_s() const { return static_cast<double>(bytes) / seconds; }
};

/// In nanoseconds.
struct Latency {
  bool half_round_trip = false;
  uint64_t samples = 0;
  double min = 0;
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
  double max = 0;
  double mean = 0;
};

/// The longest waits between arrivals.
struct Gaps {
  Duration longest{};
  Duration longest_unusual{};  ///< The longest gap that was over ten times its pass's usual gap.

  void add(const Gaps& other) {
    longest = std::max(longest, other.longest);
    longest_unusual = std::max(longest_unusual, other.longest_unusual);
  }
};

/// One row of output. What was not measured is empty.
struct Result {
  std::string test;
  std::string op;
  std::optional<Layout> layout;
  std::string transport;
  std::string device;
  std::string peer;
  std::optional<bool> native;
  std::optional<uint64_t> size;
  std::optional<Bandwidth> bandwidth;
  std::optional<Latency> latency;
  std::optional<uint64_t> verified_bytes;
  std::optional<double> checked_share;  ///< The share of the timed operations that were checked.
  std::optional<uint64_t> errors;
  uint64_t seed = 0;
  Verdict verdict = Verdict::kPass;
  uint32_t depth = 0;
  std::optional<uint64_t> working_set;
  uint32_t qps = 0;
  uint32_t threads = 0;
  bool bidirectional = false;
  std::optional<uint64_t> interval;         ///< From 1; empty for the whole pass.
  std::optional<double> worst_bytes_per_s;  ///< The bandwidth of the slowest interval.
  std::optional<Gaps> gaps;
  bool shared = false;  ///< Another client of the server was on the same device.
  std::string reg_method;
  std::array<std::string, 2> memory;        ///< The memory type at each end.
  std::optional<bool> staged;               ///< Whether bytes of GPU memory went through the host.
  std::optional<uint64_t> retransmissions;  ///< By the transport itself, at both ends.
  std::optional<double> link_share;         ///< Of the link's rate; 1 is all of it.
  std::optional<Limit> limit;
  std::array<std::vector<CounterChange>, 2> changes;  ///< Error counters at each end, over all passes.
  std::optional<double> loss_share;                   ///< Of the packets that both ends sent.
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
  Time ended;  ///< When the bandwidth pass ended.

  /// "here: packet loss (packet_seq_err +3); at node2: ...", or "".
  std::string changes_text() const;
  std::optional<Trouble> worst_trouble() const;
};

/// What the user requires of each row, by --min-bw, --max-lat and the like.
struct Thresholds {
  std::optional<double> min_bytes_per_s;
  std::optional<double> min_link_share;  ///< Of the link's rate; 1 is all of it.
  std::optional<double> min_ops_per_s;
  std::optional<double> max_latency_ns;  ///< Held against the median.
  std::optional<Duration> max_stall;  ///< If empty, a stall is a gap of over a second that is also unusual.
  std::optional<double> max_loss_share;

  /// Why a row is unstable, or "".
  std::string instability(const Result& row) const;
  /// How a row falls short, or "". `min_link_share` must have been turned into `min_bytes_per_s`.
  std::string shortfall(const Result& row) const;
};

}  // namespace uctool
