#include "session/survey.h"

#include "session/host_fields.h"
#include "transport/registry.h"
#include "transport/verbs/device/path.h"

namespace uctool {

UCTOOL_FIELDS(Caps, limits, max_iov, max_header, zcopy_from, atomics)
UCTOOL_FIELDS(Offering, transport, device, reason, caps)
UCTOOL_FIELDS(Survey, host, offerings)

namespace {

Offering try_opening(const TransportInfo& transport, const RdmaFacts& facts, const PortFacts* port) {
  Offering offering{std::string(transport.name), port != nullptr ? port->name() : "", "", {}};
  try {
    IfaceConfig config{offering.transport, {}, {}};
    if (transport.rdma()) {
      PathOptions requested;
      if (port != nullptr) requested.ends[0] = requested.ends[1] = {port->device, port->port};
      const PathSide side{"this host", facts};
      config.path =
          choose_path({side, side}, requested, transport.needs == TransportInfo::Needs::kMlx5Device).ends[0];
    }
    offering.caps = open_iface(config)->caps();
  } catch (const Error& error) {
    offering.reason = port != nullptr && !port->active ? "the port is " + port->state : error.what();
  }
  return offering;
}

Survey survey(const std::function<void()>& keep_alive) {
  Survey survey{read_host_facts(/*with_rdma=*/true), {}};
  for (const TransportInfo& transport : transports()) {
    const size_t before = survey.offerings.size();
    for (const PortFacts& port : survey.host.rdma.ports) {
      if (!transport.rdma() || (transport.needs == TransportInfo::Needs::kMlx5Device && !port.mlx5)) continue;
      survey.offerings.push_back(try_opening(transport, survey.host.rdma, &port));
      keep_alive();
    }
    if (survey.offerings.size() == before)
      survey.offerings.push_back(try_opening(transport, survey.host.rdma, nullptr));
  }
  return survey;
}

struct TakeSurvey {
  static constexpr const char* kName = "survey";
  using Reply = Survey;
};

}  // namespace

Survey survey_this_host() {
  return survey([] {});
}

Survey survey_peer(Peer& peer) { return call(peer, TakeSurvey{}); }

void serve_survey(Session& session) {
  serve<TakeSurvey>(session,
                    [&session](Peer&, const TakeSurvey&) { return survey([&] { session.keep_alive(); }); });
}

}  // namespace uctool
