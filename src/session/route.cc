#include "session/route.h"

#include <fmt/core.h>
#include <net/if.h>

namespace uctool {
namespace {

using Needs = TransportInfo::Needs;

/// The first RDMA option that was given, or null.
const char* path_option(const PathWish& wish, bool takes_device) {
  const std::pair<bool, const char*> options[] = {
      {!takes_device && !wish.ends[0].device.empty(), "--device"},
      {!takes_device && !wish.ends[1].device.empty(), "--peer-device"},
      {wish.ends[0].port || wish.ends[1].port, "--ib-port"},
      {wish.rdma_cm, "--rdma-cm"},
      {wish.gid_index.has_value(), "--gid-index"},
      {wish.mtu.has_value(), "--mtu"},
      {wish.sl.has_value(), "--sl"},
      {wish.traffic_class.has_value(), "--tclass"},
      {wish.pkey.has_value(), "--pkey"}};
  for (const auto& [given, name] : options) {
    if (given) return name;
  }
  return nullptr;
}

bool names_no_netdev(const PathWish& wish) {
  return !wish.ends[0].device.empty() && if_nametoindex(wish.ends[0].device.c_str()) == 0;
}

/// For a host with no RDMA device: which option asked for one, if any did, and what there is in its place.
std::string without_rdma(const PathWish& wish) {
  constexpr const char* kOthers = "without RDMA, this host has --tl self, shm and tcp";
  if (const char* option = path_option(wish, /*takes_device=*/true))
    return fmt::format("{} is for RDMA; {}", option, kOthers);
  if (!names_no_netdev(wish)) return kOthers;
  return fmt::format("there is no network interface {} either; {}", wish.ends[0].device, kOthers);
}

void choose_rdma(const RouteWish& wish, const std::string& peer_name, Route& route) {
  if (wish.path.rdma_cm && route.transport == nullptr) route.transport = &find_transport("rc_verbs");
  if (wish.path.rdma_cm && route.transport->name != "rc_verbs") {
    throw Error(Fault::kMisuse, "--rdma-cm applies only to rc_verbs");
  }
  const std::array<PathSide, 2> sides = {
      {{"this host", route.hosts[0].rdma}, {peer_name, route.hosts[1].rdma}}};
  try {
    route.path = choose_path(sides, wish.path,
                             route.transport != nullptr && route.transport->needs == Needs::kMlx5Device);
  } catch (Error& error) {
    if (error.remedy.empty()) {
      error.remedy = route.hosts[0].rdma.any_device() ? "`uctool info` shows what each transport can use"
                                                      : without_rdma(wish.path);
    }
    throw;
  }
  if (route.transport != nullptr && route.path.ends[0].rdma_cm && route.transport->name != "rc_verbs") {
    throw unsupported(route.path.ports[0].name() + " is iWARP, which runs only rc_verbs");
  }
  if (route.transport != nullptr) return;
  route.transport =
      &find_transport(route.path.ports[0].mlx5 && route.path.ports[1].mlx5 ? "rc_mlx5" : "rc_verbs");
}

void choose_other(const RouteWish& wish, const std::string& peer_name, Route& route) {
  const bool one_host = route.hosts[0].same_host(route.hosts[1]);
  const bool named_device = !wish.path.ends[0].device.empty() || !wish.path.ends[1].device.empty();
  if (route.transport == nullptr)
    route.transport = &find_transport(one_host && !named_device ? "shm" : "tcp");
  if (const char* option = path_option(wish.path, route.transport->needs == Needs::kSockets)) {
    throw Error(Fault::kMisuse, fmt::format("{} does not apply to {}", option, route.transport->name));
  }
  if (route.transport->needs == Needs::kOneHost && !one_host) {
    throw Error(Fault::kCannotStart, fmt::format("shm cannot reach {}, which is another host", peer_name));
  }
  for (size_t end = 0; end < 2; ++end) route.path.ends[end].device = wish.path.ends[end].device;
}

}  // namespace

std::optional<double> Route::link_bits_per_s() const {
  const double rate = std::min(path.ports[0].bits_per_s, path.ports[1].bits_per_s);
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

Route choose_route(const RouteWish& wish, const std::array<HostFacts, 2>& hosts,
                   const std::string& peer_name) {
  Route route{wish.transport.empty() ? nullptr : &find_transport(wish.transport), hosts, {}};
  const bool asks_for_rdma =
      path_option(wish.path, /*takes_device=*/true) != nullptr || names_no_netdev(wish.path);
  const bool any_rdma = hosts[0].rdma.any_device() || hosts[1].rdma.any_device();
  if (route.transport != nullptr ? route.transport->rdma() : any_rdma || asks_for_rdma) {
    choose_rdma(wish, peer_name, route);
  } else {
    choose_other(wish, peer_name, route);
  }
  for (size_t end = 0; end < 2; ++end) route.path.ends[end].ip = hosts[end].ip;
  wish.settings.check(route.transport->name);
  return route;
}

}  // namespace uctool
