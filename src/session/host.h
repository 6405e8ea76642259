#pragma once

#include <string>

#include "base/version.h"
#include "transport/verbs/device/facts.h"

namespace uctool {

/// What one end tells the other about itself.
struct HostFacts {
  std::string hostname;
  std::string kernel;
  std::string version;           ///< Of uctool.
  std::string boot_id;           ///< Equal where the ends share CPUs.
  std::string network;           ///< Equal, with boot_id, where they also share a network namespace.
  std::string ip = "127.0.0.1";  ///< Its address on the control connection, where that is a network one.
  RdmaFacts rdma;

  bool same_machine(const HostFacts& other) const { return !boot_id.empty() && boot_id == other.boot_id; }
  bool same_host(const HostFacts& other) const { return same_machine(other) && network == other.network; }
};

/// Opening RDMA devices takes time, so they are read only if `with_rdma`.
HostFacts read_host_facts(bool with_rdma);

}  // namespace uctool
