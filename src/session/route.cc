#include "session/route.h"

#include <fmt/core.h>
#include <net/if.h>

namespace uctool {
namespace {

using Needs = TransportInfo::Needs;

/// The first RDMA option that was given, or null.
const char* path_option(const PathOptions& requested, bool takes_device) {
  const std::pair<bool, const char*> options[] = {
      {!takes_device && !requested.ends[0].device.empty(), "--device"},
      {!takes_device && !requested.ends[1].device.empty(), "--peer-device"},
      {requested.ends[0].port || requested.ends[1].port, "--ib-port"},
      {requested.rdma_cm, "--rdma-cm"},
      {requested.gid_index.has_value(), "--gid-index"},
      {requested.mtu.has_value(), "--mtu"},
      {requested.sl.has_value(), "--sl"},
      {requested.traffic_class.has_value(), "--tclass"},
      {requested.pkey.has_value(), "--pkey"}};
  for (const auto& [given, name] : options) {
    if (given) return name;
  }
  return nullptr;
}

bool names_no_netdev(const PathOptions& requested) {
  return !requested.ends[0].device.empty() && if_nametoindex(requested.ends[0].device.c_str()) == 0;
}

/// For a host with no RDMA device: which option asked for one, if any did, and what there is in its place.
std::string without_rdma(const PathOptions& requested) {
  constexpr const char* kOthers = "without RDMA, this host has --tl self, shm and tcp";
  if (const char* option = path_option(requested, /*takes_device=*/true))
    return fmt::format("{} is for RDMA; {}", option, kOthers);
  if (!names_no_netdev(requested)) return kOthers;
  return fmt::format("there is no network interface {} either; {}", requested.ends[0].device, kOthers);
}

void choose_rdma(const RouteConstraints& requested, const std::string& peer_name, Route& route) {
  if (requested.path.rdma_cm && route.transport == nullptr) route.transport = &find_transport("rc_verbs");
  if (requested.path.rdma_cm && !route.transport->rdma_cm) {
    throw Error(Fault::kMisuse, "--rdma-cm applies only to rc_verbs");
  }
  const std::array<PathSide, 2> sides = {
      {{"this host", route.hosts[0].rdma}, {peer_name, route.hosts[1].rdma}}};
  try {
    route.path = choose_path(sides, requested.path,
                             route.transport != nullptr && route.transport->needs == Needs::kMlx5Device);
  } catch (Error& error) {
    if (error.remedy.empty()) {
      error.remedy = route.hosts[0].rdma.any_device() ? "`uctool info` shows what each transport can use"
                                                      : without_rdma(requested.path);
    }
    throw;
  }
  if (route.transport != nullptr && route.path.ends[0].rdma_cm && !route.transport->rdma_cm) {
    throw unsupported(route.path.ports[0].name() + " is iWARP, which runs only rc_verbs");
  }
  if (route.transport != nullptr) return;
  route.transport =
      &find_transport(route.path.ports[0].mlx5 && route.path.ports[1].mlx5 ? "rc_mlx5" : "rc_verbs");
}

void choose_other(const RouteConstraints& requested, const std::string& peer_name, Route& route) {
  const bool one_host = route.hosts[0].same_host(route.hosts[1]);
  const bool named_device = !requested.path.ends[0].device.empty() || !requested.path.ends[1].device.empty();
  if (route.transport == nullptr)
    route.transport = &find_transport(one_host && !named_device ? "shm" : "tcp");
  if (const char* option = path_option(requested.path, route.transport->needs == Needs::kSockets)) {
    throw Error(Fault::kMisuse, fmt::format("{} does not apply to {}", option, route.transport->name));
  }
  if (route.transport->needs == Needs::kOneHost && !one_host) {
    throw Error(Fault::kCannotStart, fmt::format("shm cannot reach {}, which is another host", peer_name));
  }
  for (size_t end = 0; end < 2; ++end) route.path.ends[end].device = requested.path.ends[end].device;
}

}  // namespace

std::optional<double> Route::link_bits_per_s() const {
  const double rate = std::min(path.ports[0].bits_per_s, path.ports[1].bits_per_s);
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

Route choose_route(const RouteConstraints& requested, const std::array<HostFacts, 2>& hosts,
                   const std::string& peer_name) {
  Route route{requested.transport.empty() ? nullptr : &find_transport(requested.transport), hosts, {}};
  const bool asks_for_rdma =
      path_option(requested.path, /*takes_device=*/true) != nullptr || names_no_netdev(requested.path);
  const bool any_rdma = hosts[0].rdma.any_device() || hosts[1].rdma.any_device();
  if (route.transport != nullptr ? route.transport->rdma() : any_rdma || asks_for_rdma) {
    choose_rdma(requested, peer_name, route);
  } else {
    choose_other(requested, peer_name, route);
  }
  for (size_t end = 0; end < 2; ++end) route.path.ends[end].ip = hosts[end].ip;
  check_settings(requested.settings, *route.transport);
  return route;
}

}  // namespace uctool
