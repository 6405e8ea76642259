#include "diagnose/counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <thread>

#include "diagnose/host_view.h"

namespace uctool {
namespace {

using enum Trouble;

constexpr std::array<TroubleInfo, 7> kTroubles = {{
    {"link flaps", "reseat or replace the cable, and look at the switch port's log"},
    {"damaged packets",
     "clean or replace the cable or its optics; `mlxlink -c -e` shows the error rate on mlx5"},
    {"retries used up", "a peer stopped answering, or the path dropped every retransmission"},
    {"packet loss",
     "each loss stalls the connection; look for drops on the switch ports, and on RoCE see that PFC or ECN "
     "covers this traffic class (--tclass)"},
    {"partition drops", "packets had a P_Key that the port is not in; see the subnet manager's partitions"},
    {"no receive buffer", "a receiver on this port posted its buffers too late"},
    {"congestion", "something on the path is slower than this port, or other traffic shares it"},
}};

/// Left out: traffic, and the errors that a program causes itself, such as a bad key or a flushed queue.
constexpr CounterInfo kCounters[] = {
    {"link_downed", kLinkFlap, 8},
    {"link_error_recovery", kLinkFlap, 8},
    {"symbol_error", kBadSignal, 16},
    {"port_rcv_errors", kBadSignal, 16},
    {"port_rcv_remote_physical_errors", kBadSignal, 16},
    {"local_link_integrity_errors", kBadSignal, 4},
    {"rx_icrc_encapsulated", kBadSignal},
    {"req_transport_retries_exceeded", kGaveUp},
    {"req_rnr_retries_exceeded", kGaveUp},
    {"retry_exceeded_err", kGaveUp},
    {"retry_rnr_exceeded_err", kGaveUp},
    {"excessive_buffer_overrun_errors", kLoss, 4},
    {"port_xmit_discards", kLoss, 16},
    {"out_of_sequence", kLoss},
    {"packet_seq_err", kLoss},
    {"implied_nak_seq_err", kLoss},
    {"local_ack_timeout_err", kLoss},
    {"duplicate_request", kLoss},
    {"roce_adp_retrans", kLoss},
    {"roce_adp_retrans_to", kLoss},
    {"out_of_seq_request", kLoss},
    {"rcvd_seq_err", kLoss},
    {"completer_retry_err", kLoss},
    {"tcp.retransmissions", kLoss},
    {"ud.retransmissions", kLoss},
    {"port_xmit_constraint_errors", kFiltered, 8},
    {"port_rcv_constraint_errors", kFiltered, 8},
    {"out_of_buffer", kNoBuffer},
    {"rnr_nak_retry_err", kNoBuffer},
    {"send_rnr_err", kNoBuffer},
    {"rcvd_rnr_err", kNoBuffer},
    {"np_ecn_marked_roce_packets", kCongestion},
    {"np_cnp_sent", kCongestion},
    {"rp_cnp_handled", kCongestion},
    {"rp_cnp_ignored", kCongestion},
    {"port_xmit_wait", kCongestion, 32},
};

/// Packets sent: by a transport's own count, which fits its retransmissions, or else by the port's.
constexpr const char* kPacketCounters[] = {"tcp.segments", "ud.datagrams", "port_xmit_packets", "sent_pkts"};

/// Retransmissions that the peer already had. They come of reordering or of a late acknowledgement, not of
/// loss.
uint64_t tcp_duplicates(const PortCounters& counters) {
  const auto found = counters.find("tcp.duplicates");
  return found != counters.end() ? found->second : 0;
}

}  // namespace

const TroubleInfo& about(Trouble trouble) { return kTroubles.at(static_cast<size_t>(trouble)); }

std::span<const CounterInfo> counter_table() { return kCounters; }

PortCounters read_port_counters(const Sysfs& port) {
  PortCounters counters;
  for (const CounterInfo& info : kCounters) {
    if (const auto value = port.at(info.bits != 0 ? "counters" : "hw_counters").number(info.name))
      counters.emplace(info.name, *value);
  }
  if (const auto value = port.at("counters").number("port_xmit_packets"))
    counters.emplace("port_xmit_packets", *value);
  if (const auto value = port.at("hw_counters").number("sent_pkts")) counters.emplace("sent_pkts", *value);
  return counters;
}

PortCounters read_port_counters(const std::string& device, uint8_t port) {
  if (port == 0) return {};
  const Sysfs folder = device_folder(Sysfs::live(), device).at("ports/" + std::to_string(port));
  constexpr uint64_t kLongestWaitMs = 25;
  const uint64_t cached_ms = folder.number("hw_counters/lifespan").value_or(0);
  if (cached_ms != 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(cached_ms + 1, kLongestWaitMs)));
  return read_port_counters(folder);
}

std::vector<CounterChange> counter_changes(const PortCounters& before, const PortCounters& after) {
  std::vector<CounterChange> changes;
  for (const CounterInfo& info : kCounters) {
    const std::string name(info.name);
    if (!before.contains(name) || !after.contains(name)) continue;
    const uint64_t from = before.at(name);
    const uint64_t to = after.at(name);
    // After a wrap or a reset, it has at least counted up from 0.
    uint64_t rise = to >= from ? to - from : to;
    if (name == "tcp.retransmissions") rise -= std::min(rise, tcp_duplicates(after) - tcp_duplicates(before));
    if (rise != 0) changes.push_back({name, info.trouble, rise, to < from || info.stuck_at(to)});
  }
  return changes;
}

std::optional<double> loss_share(const std::array<PortCounters, 2>& before,
                                 const std::array<PortCounters, 2>& after) {
  uint64_t packets = 0;
  std::map<std::string, uint64_t> losses;
  for (size_t end = 0; end < 2; ++end) {
    const auto* name = std::ranges::find_if(kPacketCounters, [&](const char* counter) {
      return before[end].contains(counter) && after[end].contains(counter);
    });
    if (name == std::end(kPacketCounters)) return std::nullopt;
    packets += after[end].at(*name) - std::min(after[end].at(*name), before[end].at(*name));
    for (const CounterChange& change : counter_changes(before[end], after[end])) {
      if (change.trouble == kLoss) losses[change.name] += change.rise;
    }
  }
  // One loss moves several counters, so they are not added.
  uint64_t lost = 0;
  for (const auto& [name, rise] : losses) lost = std::max(lost, rise);
  return static_cast<double>(lost) / static_cast<double>(std::max<uint64_t>({packets, lost, 1}));
}

std::vector<std::string> stuck_counters(const PortCounters& counters) {
  std::vector<std::string> names;
  for (const CounterInfo& info : kCounters) {
    const auto found = counters.find(std::string(info.name));
    if (found != counters.end() && info.stuck_at(found->second)) names.push_back(found->first);
  }
  return names;
}

std::string describe(const std::vector<CounterChange>& changes) {
  std::string text;
  for (size_t i = 0; i < changes.size(); ++i) {
    const CounterChange& change = changes[i];
    const bool first = i == 0 || changes[i - 1].trouble != change.trouble;
    text += first ? fmt::format("{}{} (", i == 0 ? "" : "), ", about(change.trouble).name) : ", ";
    text += fmt::format("{} +{}{}", change.name, change.rise, change.at_least ? " or more" : "");
  }
  return changes.empty() ? text : text + ")";
}

}  // namespace uctool
