#include "session/examination.h"

#include "diagnose/host_view.h"
#include "session/rpc/rpc.h"

namespace uctool {

UCTOOL_FIELDS(Finding, check, level, found, advice, device, port)
UCTOOL_FIELDS(Scope, device, port, peer_address, gid_index)
UCTOOL_FIELDS(Placement, pcie_bits_per_s, pcie, numa_node, local_cpus)

namespace {

struct Examine {
  static constexpr const char* kName = "examine";
  using Reply = Findings;
  Scope scope;
};
UCTOOL_FIELDS(Examine, scope)

struct ReadPort {
  static constexpr const char* kName = "port_counters";
  using Reply = PortCounters;
  std::string device;
  uint8_t port = 0;
};
UCTOOL_FIELDS(ReadPort, device, port)

struct Locate {
  static constexpr const char* kName = "placement";
  using Reply = Placement;
  std::string device;
};
UCTOOL_FIELDS(Locate, device)

Placement locate(const std::string& device) { return read_placement(device_folder(Sysfs::live(), device)); }

}  // namespace

Findings examine_peer(Peer& peer, const Scope& scope) {
  Findings findings = call(peer, Examine{scope});
  for (Finding& finding : findings) {
    if (std::ranges::count(kFindingVerdicts, finding.level) == 0) finding.level = Verdict::kUnknown;
  }
  return findings;
}

PortCounters peer_port_counters(Peer& peer, const std::string& device, uint8_t port) {
  return port == 0 ? PortCounters{} : call(peer, ReadPort{device, port});
}

std::array<PortCounters, 2> path_counters(Peer& peer, const std::array<PathEnd, 2>& ends) {
  if (ends[0].port == 0) return {};
  const Peer::Ticket ticket = ask(peer, ReadPort{ends[1].device, ends[1].port});
  PortCounters own = read_port_counters(ends[0].device, ends[0].port);
  return {std::move(own), await<ReadPort>(peer, ticket)};
}

std::array<Placement, 2> path_placements(Peer& peer, const std::array<PathEnd, 2>& ends) {
  if (ends[0].port == 0) return {};
  return {locate(ends[0].device), call(peer, Locate{ends[1].device})};
}

void serve_examination(Session& session) {
  serve<Examine>(session,
                 [](Peer&, const Examine& request) { return examine(Sysfs::live(), request.scope); });
  serve<ReadPort>(session, [](Peer&, const ReadPort& request) {
    return read_port_counters(request.device, request.port);
  });
  serve<Locate>(session, [](Peer&, const Locate& request) { return locate(request.device); });
}

}  // namespace uctool
