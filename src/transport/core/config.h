#pragma once

#include <cstdint>
#include <string>

#include "transport/core/settings.h"
#include "transport/memory/memory_type.h"

namespace uctool {

/// One end of a path. Transports without a device leave it as it is.
struct PathEnd {
  std::string device;  ///< For tcp, a network interface to bind to, or empty.
  uint8_t port = 0;
  uint8_t gid_index = 0;
  uint16_t pkey_index = 0;
  uint32_t mtu = 0;     ///< Bytes.
  bool global = false;  ///< Whether packets carry a GRH.
  uint8_t sl = 0;
  uint8_t traffic_class = 0;
  /// For tcp: this end's address on the control connection; a loopback address in a local run.
  std::string ip{};
  bool rdma_cm = false;  ///< Connect through librdmacm.
  /// If not empty, the one IP address that endpoints may send to. It never crosses the wire.
  std::string only_peer{};
};

inline constexpr uint32_t kMaxEndpoints = 4096;
inline constexpr uint32_t kMaxTxDepth = 8192;

/// Everything that is needed to open an interface.
struct IfaceConfig {
  std::string transport;
  PathEnd path;
  Settings settings;
  uint32_t max_endpoints = 1;  ///< Shared queues are sized for this many.
  uint32_t tx_depth = 128;     ///< Operations in flight on each endpoint.
  MemoryType memory{};         ///< What Iface::allocate() gives.
  MemoryType peer_memory{};    ///< The type of the peer's buffers.

  bool uses_gpu() const noexcept { return memory.on_gpu() || peer_memory.on_gpu(); }
};

}  // namespace uctool
