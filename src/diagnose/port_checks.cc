#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diagnose/checks.h"
#include "diagnose/counters.h"

namespace uctool {
namespace {

bool any_active(const HostView& host) {
  return std::any_of(host.devices.begin(), host.devices.end(), [](const DeviceView& device) {
    return std::ranges::any_of(device.ports, &PortView::active);
  });
}

Finding why_down(const PortSubject& subject) {
  constexpr uint64_t kDisabled = 3;
  const PortView& port = subject.port;
  const bool wanted = !subject.scope.device.empty() || !any_active(subject.host);
  // A port that is down may be a spare, but not if it has been up before.
  const bool was_up = port.dir.number("counters/link_downed").value_or(0) != 0;
  const std::string netdev = port.netdev.empty() ? "NETDEV" : port.netdev;
  const bool disabled = port.dir.number("phys_state") == kDisabled;
  return {"state",
          wanted   ? Verdict::kFail
          : was_up ? Verdict::kWarn
                   : Verdict::kNote,
          fmt::format("the link is down ({}){}", port.dir.text("phys_state").value_or("no physical state"),
                      was_up ? ", and has been up before" : ""),
          port.ethernet() ? "if the port should be in use, run `ip link set " + netdev +
                                " up`, and check the cable and the switch port"
          : disabled
              ? fmt::format("if the port should be in use, run `ibportstate -C {} -P {} -D 0 {} enable`",
                            subject.device.name, port.number, port.number)
              : "nothing answers at the other end; if the port should be in use, check the cable and the "
                "switch port"};
}

Finding judge_lid(const PortView& port) {
  const std::optional<uint64_t> lid = port.dir.number("lid");
  const std::optional<uint64_t> manager = port.dir.number("sm_lid");
  if (!lid || !manager) return {"subnet_manager", Verdict::kUnknown, "its LID cannot be read"};
  const std::string found = fmt::format("its LID is {}, and the subnet manager's is {}", *lid, *manager);
  if (*lid != 0 && *lid != 0xffff && *manager != 0) return {"subnet_manager", Verdict::kOk, found};
  return {"subnet_manager", Verdict::kFail, found,
          "no subnet manager has given it an address; see `sminfo`, and start `opensm` on one host or on the "
          "switch"};
}

Finding judge_pkeys(const PortView& port) {
  std::vector<uint16_t> pkeys;
  if (port.verbs) {
    pkeys = port.verbs->pkeys;
  } else {
    for (const std::string& slot : port.dir.list("pkeys")) {
      if (const auto pkey = port.dir.number("pkeys/" + slot)) pkeys.push_back(static_cast<uint16_t>(*pkey));
    }
    if (pkeys.empty()) return {"pkeys", Verdict::kUnknown, "the P_Key table cannot be read"};
  }
  std::erase_if(pkeys, [](uint16_t pkey) { return (pkey & 0x7fff) == 0; });
  if (pkeys.empty())
    return {"pkeys", Verdict::kFail, "it is in no partition",
            "it can reach nobody; add it to the subnet manager's partitions.conf"};
  const std::string found = fmt::format("its P_Keys are {:#06x}", fmt::join(pkeys, ", "));
  if (*std::max_element(pkeys.begin(), pkeys.end()) > 0x8000) return {"pkeys", Verdict::kOk, found};
  return {"pkeys", Verdict::kWarn, found + ", each a limited membership",
          "two limited members cannot talk; make it `full` in the subnet manager's partitions.conf"};
}

}  // namespace

void check_state(const PortSubject& subject, Findings& out) {
  const PortView& port = subject.port;
  constexpr uint64_t kInit = 2;
  constexpr uint64_t kArmed = 3;
  const uint64_t state = port.state.value_or(0);
  if (state == 0) {
    out.push_back({"state", Verdict::kUnknown, "its state cannot be read"});
  } else if (port.active()) {
    out.push_back({"state", Verdict::kOk, "it is active"});
  } else if (state == kInit || state == kArmed) {
    out.push_back(
        {"state", Verdict::kFail,
         fmt::format("the link is up, but no subnet manager has made it active ({})",
                     port.dir.text("state").value_or("")),
         "it carries no data until one does; start `opensm` on one host, or the manager on the switch"});
  } else {
    out.push_back(why_down(subject));
  }
}

void check_rate(const PortSubject& subject, Findings& out) {
  const PortView& port = subject.port;
  if (!port.active() || subject.device.software) return;
  if (!(port.bits_per_s > 0)) {
    out.push_back({"rate", Verdict::kUnknown, "its rate cannot be read"});
    return;
  }
  // One or two lanes are no fault in themselves, so a port is slow only beside a faster one on a like board.
  double best = port.bits_per_s;
  for (const DeviceView& device : subject.host.devices) {
    if (&device != &subject.device && (device.board.empty() || device.board != subject.device.board))
      continue;
    for (const PortView& other : device.ports) {
      if (other.active() && other.link_layer == port.link_layer) best = std::max(best, other.bits_per_s);
    }
  }
  const std::string found = "it runs at " + port.dir.text("rate").value_or("");
  out.push_back(
      best == port.bits_per_s
          ? Finding{"rate", Verdict::kOk, found}
          : Finding{"rate", Verdict::kWarn,
                    fmt::format("{}, while a like port here runs at {:g} Gb/sec", found, best / 1e9),
                    "unless it is meant to be slower, reseat or replace the cable, and check the switch "
                    "port's speed"});
}

void check_infiniband(const PortSubject& subject, Findings& out) {
  if (subject.port.active() && subject.port.link_layer == "InfiniBand")
    out.insert(out.end(), {judge_lid(subject.port), judge_pkeys(subject.port)});
}

void check_gids(const PortSubject& subject, Findings& out) {
  const PortView& port = subject.port;
  if (!port.active() || subject.device.iwarp) return;
  if (!port.gids) {
    out.push_back({"gids", Verdict::kUnknown, "the GID table cannot be read"});
    return;
  }
  const std::vector<GidFacts>& gids = *port.gids;
  const std::string add =
      fmt::format("run `ip addr add ADDRESS/PREFIX dev {}`", port.netdev.empty() ? "NETDEV" : port.netdev);
  const std::string found = "its GIDs are " + list_gids(gids);
  const auto any = [&](auto test) { return std::any_of(gids.begin(), gids.end(), test); };
  if (gids.empty()) {
    out.push_back({"gids", Verdict::kFail, "its GID table is empty",
                   port.ethernet() ? "RoCE takes its GIDs from IP addresses; " + add
                                   : "the port has no GUID; give it one on its host"});
  } else if (port.ethernet() && !any([](const GidFacts& gid) { return gid.type == GidType::kRoceV2; })) {
    out.push_back({"gids", Verdict::kWarn, found + ": none is RoCE v2",
                   "RoCE v1 crosses no router, and cannot talk to v2"});
  } else if (port.ethernet() && !any([](const GidFacts& gid) { return !gid.link_local(); })) {
    out.push_back({"gids", Verdict::kWarn, found + ": all are link-local", "those cross no router; " + add});
  } else {
    out.push_back({"gids", Verdict::kOk, found});
  }
}

void check_counters(const PortSubject& subject, Findings& out) {
  constexpr uint64_t kManyFlaps = 20;  // A few come with every restart of the switch.
  const PortCounters counters = read_port_counters(subject.port.dir);
  if (counters.empty()) {
    out.push_back({"counters", Verdict::kUnknown, "its error counters cannot be read"});
    return;
  }
  const size_t before = out.size();
  std::vector<CounterChange> errors;
  std::vector<std::string> stuck;
  for (const CounterInfo& info : counter_table()) {
    const auto found = counters.find(std::string(info.name));
    if (found == counters.end() || found->second == 0) continue;
    const auto& [name, value] = *found;
    if (info.stuck_at(value)) stuck.push_back(fmt::format("{} at {}", name, value));
    if (info.trouble == Trouble::kLinkFlap && value >= kManyFlaps) {
      out.push_back({"link_flaps", Verdict::kWarn, fmt::format("{} has reached {}", name, value),
                     fmt::format("each flap breaks running jobs; {}", about(info.trouble).advice)});
    } else if (!info.stuck_at(value) && info.trouble != Trouble::kCongestion) {
      errors.push_back({name, info.trouble, value});
    }
  }
  if (!stuck.empty()) {
    out.push_back(
        {"stuck_counters", Verdict::kNote,
         fmt::format("counters are stuck at their maximum: {}", fmt::join(stuck, ", ")),
         "they can show no new errors; on InfiniBand, `perfquery -R -C DEVICE -P PORT` clears them"});
  }
  if (!errors.empty()) {
    out.push_back({"counters", Verdict::kNote, "since its counters were cleared: " + describe(errors),
                   "these may be old; `uctool doctor HOST` shows whether they rise under load"});
  }
  if (out.size() == before) out.push_back({"counters", Verdict::kOk, "it has counted no errors"});
}

}  // namespace uctool
