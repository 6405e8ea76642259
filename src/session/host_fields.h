#pragma once

#include "session/host.h"
#include "session/rpc/rpc.h"

// How HostFacts, MemoryType and Settings cross the control channel.
namespace uctool {

UCTOOL_FIELDS(GidFacts, index, type, address)
UCTOOL_FIELDS(PortFacts, device, port, mlx5, firmware, link_layer, active, state, lid, mtu, bits_per_s,
              grh_required, gids, pkeys)
UCTOOL_FIELDS(RdmaFacts, ports, unusable)
UCTOOL_FIELDS(HostFacts, hostname, kernel, version, boot_id, network, ip, rdma)
UCTOOL_FIELDS(MemoryType, kind, gpu)
UCTOOL_FIELDS(Settings, given)

}  // namespace uctool
