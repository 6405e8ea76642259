#include "probe/probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/compare.h"
#include "diagnose/symptoms.h"
#include "probe/stages.h"
#include "session/examination.h"

namespace uctool {
namespace {

/// Thrown to abandon a ThreadGroup's set-up once both ends have been examined.
struct SeenEnough {};

Scope scope_of(const PortOptions& requested) { return {requested.device, requested.port.value_or(0)}; }

Scope scope_of(const Path& path, size_t end) {
  Scope scope{path.ports[end].device, path.ports[end].port, "", path.ends[end].gid_index};
  for (const GidFacts& gid : path.ports[1 - end].gids) {
    if (path.ends[end].global && gid.index == path.ends[1 - end].gid_index) scope.peer_address = gid.ip();
  }
  return scope;
}

/// The error as a finding. `check` is the stage that it stopped.
Finding failure(const std::string& check, const Error& error) {
  return {check, Verdict::kFail, error.account(), error.remedy};
}

bool about_the_path(const Error& error) {
  const Symptom* symptom = symptom_of(error);
  return symptom != nullptr && symptom->probe;
}

class Prober {
 public:
  Prober(ConnectPlan plan, Probing probing) : plan_(std::move(plan)), probing_(probing) {
    plan_.threads = plan_.qps = 1;
    plan_.depth = kProbeDepth;
  }

  PathReport run() && {
    ConnectPlan first = plan_;
    first.greeted = [this](Peer& peer, const std::array<HostFacts, 2>& hosts) { examine_ends(peer, hosts); };
    try {
      const Attempt outcome = attempt(first, probing_ == Probing::kLoad ? Stage::kLoad : Stage::kFullPackets);
      if (!report_.hosts) {
        report_.unreachable = outcome.error;
        if (plan_.route.needs_rdma_facts()) report_.ends[0] = examine(Sysfs::live(), own_scope(plan_));
        report_.path = {failure("probe_control", outcome.error.value())};
      } else if (!route_) {
        report_.path.push_back(failure("path", outcome.error.value()));
      } else {
        judge(outcome, *route_);
      }
    } catch (const SeenEnough&) {
      // Nothing was to be sent.
    }
    return std::move(report_);
  }

 private:
  void examine_ends(Peer& peer, const std::array<HostFacts, 2>& hosts) {
    report_.hosts = hosts;
    report_.path.push_back({"probe_control", Verdict::kOk, "the control connection works"});
    std::array scopes = {scope_of(plan_.route.path.ends[0]), scope_of(plan_.route.path.ends[1])};
    std::optional<Route> route;
    try {
      route = choose_route(plan_.route, hosts, peer.name());
      scopes = {scope_of(route->path, 0), scope_of(route->path, 1)};
    } catch (const Error&) {
      // The ThreadGroup chooses a route next, and reports the same error.
    }
    if (route) report_.counters = path_counters(peer, route->path.ends);
    if (route && !route->transport->rdma()) scopes = {};
    if (plan_.route.needs_rdma_facts()) {
      report_.ends[1] = examine_peer(peer, scopes[1]);
      report_.ends[0] = examine(Sysfs::live(), scopes[0]);
    }
    if (route) describe_route(*route);
    route_ = route;
    if (probing_ == Probing::kNone) throw SeenEnough{};
  }

  void describe_route(const Route& route) {
    const std::string transport(route.transport->name);
    if (!route.transport->rdma()) {
      report_.path.push_back({"path", Verdict::kOk, "the probes use " + transport});
      return;
    }
    report_.path.push_back({"path", Verdict::kOk,
                            fmt::format("{} from {} to {}: {}", transport, route.device(0), route.device(1),
                                        route.path.summary)});
    for (const Finding& finding : compare_ports(route.path.ports[0], route.path.ports[1]))
      report_.path.push_back(finding);
  }

  void judge(const Attempt& outcome, const Route& route) {
    const auto stopped_by = [&](Stage stage) { return outcome.error && outcome.reached <= stage; };
    const bool path_failed = outcome.error && about_the_path(*outcome.error);
    if (stopped_by(Stage::kOneByte)) {
      report_.path.push_back(path_failed ? nothing_arrives(*outcome.error, route)
                                         : failure("probe_byte", *outcome.error));
      return;
    }
    report_.path.push_back({"probe_byte", Verdict::kOk, "one byte arrives, each way"});
    if (stopped_by(Stage::kFullPackets)) {
      report_.path.push_back(path_failed ? large_packets_lost(route) : failure("probe_mtu", *outcome.error));
      return;
    }
    report_.path.push_back({"probe_mtu", Verdict::kOk, "full packets arrive, each way"});
    if (outcome.error) {
      Finding broke = failure("probe_load", *outcome.error);
      broke.found = "single packets arrive, but under load " + broke.found;
      if (path_failed) broke.advice = about(Trouble::kLoss).advice;
      report_.path.push_back(broke);
    } else if (outcome.load) {
      report_.path.push_back(judge_load(*outcome.load));
    }
  }

  Finding nothing_arrives(const Error& error, const Route& route) const {
    const std::string why =
        fmt::format("the control connection works, but not one byte arrives over {}", route.transport->name);
    Finding finding{"probe_byte", Verdict::kFail, why};
    if (route.transport->rdma()) finding.found += fmt::format(" ({})", route.path.summary);
    const std::vector<AlternatePath> others = alternate_paths(plan_.route.path, route);
    for (const AlternatePath& alternate : others) {
      ConnectPlan changed = plan_;
      changed.route.path = alternate.requested;
      if (attempt(changed, Stage::kOneByte).error) continue;
      finding.advice = alternate.advice;
      return finding;
    }
    if (!others.empty()) finding.found += ", nor by any other way that was tried";
    const Symptom* symptom = symptom_of(error);
    finding.advice = symptom != nullptr && error.code != 0
                         ? fmt::format("{}; {}", symptom->cause, symptom->advice)
                         : usual_blocks(route);
    return finding;
  }

  static std::string usual_blocks(const Route& route) {
    if (!route.transport->rdma())
      return "tcp's data goes to a port that the kernel picks from net.ipv4.ip_local_port_range; "
             "see that no firewall drops it";
    if (route.path.ports[0].link_layer == LinkLayer::kInfiniBand)
      return "see that both ports are on one fabric (`ibtracert LID LID`), and in one partition";
    if (route.path.ports[0].link_layer == LinkLayer::kIwarp)
      return "see that no firewall drops iWARP's TCP connections";
    return "if ping works, a firewall or a switch drops RoCE: open UDP port 4791 in both directions";
  }

  Finding large_packets_lost(const Route& route) const {
    const uint32_t full = route.path.ends[0].mtu;
    Finding finding{
        "probe_mtu", Verdict::kFail, "one byte arrives, but the path drops large packets",
        "a switch or a router on it has a smaller MTU than the ends; raise that, or lower theirs"};
    if (!route.transport->rdma() || route.path.ends[0].rdma_cm) return finding;
    for (uint32_t mtu = full / 2; mtu >= 256; mtu /= 2) {
      ConnectPlan changed = plan_;
      changed.route.path = pinned(plan_.route.path, route);
      changed.route.path.mtu = mtu;
      if (attempt(changed, Stage::kFullPackets).error) continue;
      finding.found += fmt::format(": its real MTU is {}, and the ends' is {}", mtu, full);
      finding.advice += fmt::format("; until then, use -m {}", mtu);
      break;
    }
    return finding;
  }

  bool any_software_device() const {
    const auto software = [](const Finding& finding) { return finding.check == "software"; };
    return std::ranges::any_of(report_.ends[0], software) || std::ranges::any_of(report_.ends[1], software);
  }

  Finding judge_load(const Result& row) const {
    Finding finding{
        "probe_load", Verdict::kOk,
        fmt::format("puts of 64K run at {:.3g} Gb/s", row.bandwidth.value().bytes_per_s() * 8e-9)};
    if (row.link_share) finding.found += fmt::format(", {:.0f}% of the link's rate", 100 * *row.link_share);
    const std::string changes = row.changes_text();
    if (!changes.empty()) finding.found += "; " + changes;
    if (const std::string unstable = Thresholds{}.instability(row); !unstable.empty() && changes.empty()) {
      finding.level = Verdict::kWarn;
      finding.found += "; " + unstable;
      finding.advice =
          "look for a link that flaps or pauses, with `uctool put HOST --mode bw -D 1m --interval 1s`";
    } else if (const std::optional<Trouble> trouble = row.worst_trouble();
               trouble && trouble != Trouble::kCongestion) {
      finding.level = Verdict::kWarn;
      finding.advice = about(*trouble).advice;
    } else if (row.link_share.value_or(1) < kFullShare && !any_software_device()) {
      finding.level = row.limit || row.link_share < 0.5 ? Verdict::kWarn : Verdict::kNote;
      finding.advice = row.limit ? "the limit: " + row.limit->text
                                 : "nothing at either end explains it; if `uctool put HOST -q 4 -s 1M` is no "
                                   "faster, look for a slow or shared link between the switches";
    }
    return finding;
  }

  ConnectPlan plan_;
  Probing probing_;
  PathReport report_;
  std::optional<Route> route_;
};

}  // namespace

Scope own_scope(const ConnectPlan& plan) { return scope_of(plan.route.path.ends[0]); }

PathReport probe_path(const ConnectPlan& plan, Probing probing) { return Prober(plan, probing).run(); }

}  // namespace uctool
