#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace uctool {

enum class LinkLayer : uint8_t { kInfiniBand, kRoce, kIwarp };
enum class GidType : uint8_t { kInfiniBand, kRoceV1, kRoceV2 };

struct GidFacts {
  uint8_t index = 0;
  GidType type = GidType::kInfiniBand;
  std::array<uint8_t, 16> address{};

  /// Whether this is an unused slot of the table.
  bool empty() const;
  bool ipv4() const;
  bool link_local() const;
  /// "10.0.0.1"
  std::string ip() const;
  /// "10.0.0.1 (RoCE v2)"
  std::string text() const;
};

/// "0 = fe80::1 (RoCE v2), 1 = 10.0.0.1 (RoCE v2)", or "none".
std::string list_gids(const std::vector<GidFacts>& gids);

/// What one end knows about one of its RDMA ports.
struct PortFacts {
  std::string device;
  uint8_t port = 0;
  bool mlx5 = false;  ///< Whether libmlx5 drives it.
  std::string firmware;
  LinkLayer link_layer = LinkLayer::kInfiniBand;
  bool active = false;
  std::string state;
  uint16_t lid = 0;
  uint32_t mtu = 0;       ///< The active MTU, in bytes.
  double bits_per_s = 0;  ///< 0 if unknown.
  bool grh_required = false;
  std::vector<GidFacts> gids;   ///< Empty slots are left out.
  std::vector<uint16_t> pkeys;  ///< By index.

  /// "mlx5_0:1"
  std::string name() const { return device + ":" + std::to_string(port); }
  /// The first half of its first GID; empty if it has none.
  std::vector<uint8_t> subnet_prefix() const;
  /// "InfiniBand, active, 400 Gb/s, MTU 4096"
  std::string summary() const;
};

struct RdmaFacts {
  std::vector<PortFacts> ports;
  /// A line for each device that the kernel has but that cannot be used, with the reason.
  std::vector<std::string> unusable;

  bool any_device() const { return !ports.empty() || !unusable.empty(); }
  /// Everything above on one line, for messages.
  std::string summary() const;
};

/// Reads this host. What cannot be read is left out or listed as unusable; it never throws for that.
RdmaFacts read_rdma_facts();

}  // namespace uctool
