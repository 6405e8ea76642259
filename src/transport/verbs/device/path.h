#pragma once

#include <array>
#include <optional>
#include <string>

#include "transport/core/config.h"
#include "transport/verbs/device/facts.h"

namespace uctool {

/// A device and a port, as far as the user named them.
struct PortOptions {
  std::string device;
  std::optional<uint8_t> port;
};

/// What the user fixed about the path. The rest is worked out.
struct PathOptions {
  std::array<PortOptions, 2> ends;  ///< Here, and at the far end.
  std::optional<uint8_t> gid_index;
  std::optional<uint32_t> mtu;
  std::optional<uint8_t> sl;
  std::optional<uint8_t> traffic_class;
  std::optional<uint16_t> pkey;
  bool rdma_cm = false;
  std::optional<uint8_t> peer_gid_index{};  ///< With `gid_index`, where the far end's differs.
};

/// One end's facts, with the name that messages call it by.
struct PathSide {
  std::string name;
  const RdmaFacts& facts;
};

struct Path {
  std::array<PathEnd, 2> ends;
  std::array<PortFacts, 2> ports;
  std::string summary;  ///< "MTU 1024, GID 1 10.0.0.1 (RoCE v2) to ..."
};

/// Picks a port, a GID and a P_Key at each end that can reach each other, and the MTU that both allow.
/// Throws a Fault::kCannotStart that says what each end does have.
Path choose_path(const std::array<PathSide, 2>& sides, const PathOptions& requested, bool need_mlx5);

/// Every pair of GIDs, one from each port, that could reach each other. The likeliest to work come first.
std::vector<std::array<GidFacts, 2>> gid_pairs(const PortFacts& here, const PortFacts& there);

}  // namespace uctool
