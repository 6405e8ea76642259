#include "transport/verbs/device/path.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "base/error.h"

namespace uctool {
namespace {

using PortPair = std::array<const PortFacts*, 2>;
using GidPair = std::array<const GidFacts*, 2>;

[[noreturn]] void refuse(const std::string& why, std::string remedy = {}) {
  throw Error(Fault::kCannotStart, why, std::move(remedy));
}

std::vector<const PortFacts*> candidates(const PathSide& side, const PortOptions& requested, bool need_mlx5) {
  std::vector<const PortFacts*> ports;
  bool any_matched = false;
  for (const PortFacts& port : side.facts.ports) {
    if ((!requested.device.empty() && port.device != requested.device) ||
        requested.port.value_or(port.port) != port.port || (need_mlx5 && !port.mlx5)) {
      continue;
    }
    any_matched = true;
    if (port.active) ports.push_back(&port);
  }
  if (!ports.empty()) return ports;
  if (!side.facts.any_device()) refuse(side.name + " has no RDMA device");
  const std::string wanted =
      fmt::format("{} {}{}{}", need_mlx5 ? "mlx5" : "RDMA", any_matched ? "port" : "device",
                  requested.device.empty() ? "" : (any_matched ? " on " : " named ") + requested.device,
                  requested.port ? fmt::format(" with port number {}", *requested.port) : "");
  throw Error(Fault::kCannotStart,
              fmt::format("{} has no {}{}. It has: {}", side.name, any_matched ? "active " : "", wanted,
                          side.facts.summary()),
              any_matched ? "check the cable, the switch port and, on InfiniBand, the subnet manager" : "")
      .because(!side.facts.unusable.empty() ? Cause::kDeviceUnusable
               : any_matched                ? Cause::kNoActivePort
                                            : Cause::kOther);
}

int shared_prefix_bits(const GidFacts& a, const GidFacts& b) {
  const auto [at_a, at_b] = std::mismatch(a.address.begin(), a.address.end(), b.address.begin());
  if (at_a == a.address.end()) return 128;
  return 8 * static_cast<int>(at_a - a.address.begin()) +
         std::countl_zero(static_cast<uint8_t>(*at_a ^ *at_b));
}

/// Larger is likelier to work: routable before link-local, RoCE v2 before v1, IPv4 before IPv6, and then
/// the addresses that are closest, since those most likely share a subnet.
std::tuple<bool, GidType, bool, int> rank(const GidPair& gids) {
  if (gids[0] == nullptr || gids[0]->type == GidType::kInfiniBand) return {true, GidType::kRoceV2, true, 129};
  return {!gids[0]->link_local(), gids[0]->type, gids[0]->ipv4(), shared_prefix_bits(*gids[0], *gids[1])};
}

bool needs_grh(const PortPair& ports, const PathOptions& requested) {
  // The traffic class travels in the GRH.
  return ports[0]->link_layer != LinkLayer::kInfiniBand || ports[0]->grh_required || ports[1]->grh_required ||
         requested.gid_index || requested.traffic_class ||
         ports[0]->subnet_prefix() != ports[1]->subnet_prefix();
}

std::vector<GidPair> ranked_gids(const PortPair& ports) {
  std::vector<GidPair> pairs;
  for (const GidFacts& a : ports[0]->gids) {
    for (const GidFacts& b : ports[1]->gids) {
      if (a.type == b.type &&
          (a.type == GidType::kInfiniBand || (a.ipv4() == b.ipv4() && a.link_local() == b.link_local())))
        pairs.push_back({&a, &b});
    }
  }
  std::stable_sort(pairs.begin(), pairs.end(),
                   [](const GidPair& a, const GidPair& b) { return rank(a) > rank(b); });
  return pairs;
}

GidPair choose_gids(const PortPair& ports, const PathOptions& requested) {
  for (const GidPair& gids : ranked_gids(ports)) {
    if (!requested.gid_index || (gids[0]->index == *requested.gid_index &&
                                 gids[1]->index == requested.peer_gid_index.value_or(*requested.gid_index)))
      return gids;
  }
  std::string at = requested.gid_index ? fmt::format(" at index {}", *requested.gid_index) : "";
  if (requested.peer_gid_index) at += fmt::format(" here and {} there", *requested.peer_gid_index);
  refuse(fmt::format(
             "the ends have no GIDs of one type and address family{}: here {} has {}; there {} has {}", at,
             ports[0]->name(), list_gids(ports[0]->gids), ports[1]->name(), list_gids(ports[1]->gids)),
         requested.gid_index ? "leave out -x, and a matching pair is chosen"
                             : "give both network interfaces an IP address of the same family");
}

/// The first partition that both ends are in, and at least one as a full member.
std::array<uint16_t, 2> choose_pkeys(const PortPair& ports, const PathOptions& requested) {
  constexpr uint16_t kPartition = 0x7fff;
  if (!requested.pkey && (ports[0]->pkeys.empty() || ports[1]->pkeys.empty())) return {0, 0};
  for (size_t i = 0; i < ports[0]->pkeys.size(); ++i) {
    for (size_t j = 0; j < ports[1]->pkeys.size(); ++j) {
      const uint16_t a = ports[0]->pkeys[i];
      const uint16_t b = ports[1]->pkeys[j];
      const int partition = requested.pkey.value_or(a) & kPartition;
      if (partition != 0 && (a & kPartition) == partition && (b & kPartition) == partition &&
          (a | b) > kPartition) {
        return {static_cast<uint16_t>(i), static_cast<uint16_t>(j)};
      }
    }
  }
  refuse(fmt::format("the ends share no partition{} with a full member: P_Keys here {:#06x}; there {:#06x}",
                     requested.pkey ? fmt::format(" {:#06x}", *requested.pkey) : "",
                     fmt::join(ports[0]->pkeys, ", "), fmt::join(ports[1]->pkeys, ", ")));
}

/// The connection manager takes the path from the IP addresses, and on InfiniBand from the subnet manager.
void refuse_managed_options(const PortFacts& port, const PathOptions& requested) {
  const char* option = requested.gid_index                                                    ? "--gid-index"
                       : requested.mtu                                                        ? "--mtu"
                       : requested.sl                                                         ? "--sl"
                       : requested.pkey                                                       ? "--pkey"
                       : requested.traffic_class && port.link_layer == LinkLayer::kInfiniBand ? "--tclass"
                                                                                              : nullptr;
  if (option == nullptr) return;
  throw Error(
      Fault::kMisuse,
      fmt::format("{} does not apply to {} with rdma_cm, which chooses the path", option, port.name()),
      port.link_layer == LinkLayer::kIwarp ? "iWARP always uses rdma_cm" : "leave out one of the two");
}

Path path_between(const PortPair& ports, const PathOptions& requested, GidPair& gids) {
  if (ports[0]->link_layer != ports[1]->link_layer) {
    refuse(fmt::format("the link layers differ: here {} is {}; there {} is {}", ports[0]->name(),
                       ports[0]->summary(), ports[1]->name(), ports[1]->summary()));
  }
  const bool iwarp = ports[0]->link_layer == LinkLayer::kIwarp;
  const bool managed = requested.rdma_cm || iwarp;
  if (managed) refuse_managed_options(*ports[0], requested);
  const uint32_t largest = std::min(ports[0]->mtu, ports[1]->mtu);
  if (requested.mtu.value_or(0) > largest) {
    refuse(fmt::format("-m {} is more than the ports allow: {} here, {} there", *requested.mtu, ports[0]->mtu,
                       ports[1]->mtu));
  }
  const bool global = !iwarp && needs_grh(ports, requested);
  if (global) gids = choose_gids(ports, requested);
  const std::array<uint16_t, 2> pkeys = iwarp ? std::array<uint16_t, 2>{} : choose_pkeys(ports, requested);

  Path path;
  for (size_t end = 0; end < 2; ++end) {
    path.ports[end] = *ports[end];
    path.ends[end] = {ports[end]->device,
                      ports[end]->port,
                      global ? gids[end]->index : uint8_t{0},
                      pkeys[end],
                      requested.mtu.value_or(largest),
                      global,
                      requested.sl.value_or(0),
                      requested.traffic_class.value_or(0)};
    path.ends[end].rdma_cm = managed;
  }
  if (managed) {
    path.summary = "chosen by rdma_cm";
    return path;
  }
  path.summary = fmt::format("MTU {}, ", path.ends[0].mtu);
  path.summary += global ? fmt::format("GID {} {} to GID {} {}", gids[0]->index, gids[0]->text(),
                                       gids[1]->index, gids[1]->text())
                         : fmt::format("LID {} to LID {}", ports[0]->lid, ports[1]->lid);
  if (requested.traffic_class)
    path.summary +=
        fmt::format(", TOS {} (DSCP {}) both ways", *requested.traffic_class, *requested.traffic_class >> 2);
  return path;
}

}  // namespace

std::vector<std::array<GidFacts, 2>> gid_pairs(const PortFacts& here, const PortFacts& there) {
  std::vector<std::array<GidFacts, 2>> pairs;
  for (const GidPair& gids : ranked_gids({&here, &there})) pairs.push_back({*gids[0], *gids[1]});
  return pairs;
}

Path choose_path(const std::array<PathSide, 2>& sides, const PathOptions& requested, bool need_mlx5) {
  const auto here = candidates(sides[0], requested.ends[0], need_mlx5);
  const auto there = candidates(sides[1], requested.ends[1], need_mlx5);
  std::optional<Path> best;
  std::tuple<decltype(rank({})), bool, double> best_rank;
  std::optional<Error> first_refusal;
  for (const PortFacts* a : here) {
    for (const PortFacts* b : there) {
      try {
        GidPair gids{};
        Path path = path_between({a, b}, requested, gids);
        // Ports of the same name are usually cabled to the same rail.
        const std::tuple path_rank{rank(gids), a->name() == b->name(),
                                   std::min(a->bits_per_s, b->bits_per_s)};
        if (best && path_rank <= best_rank) continue;
        best = std::move(path);
        best_rank = path_rank;
      } catch (const Error& error) {
        if (!first_refusal) first_refusal = error;
      }
    }
  }
  if (!best) throw Error(*first_refusal);
  return *best;
}

}  // namespace uctool
