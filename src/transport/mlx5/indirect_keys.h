#pragma once

#include "transport/verbs/reliable/reliable_iface.h"

namespace uctool::mlx5 {

/// Makes indirect mkeys. A UMR WQE fills each, so this has a QP of its own, which libmlx5 drives.
class IndirectKeys {
 public:
  explicit IndirectKeys(const ReliableIface& iface);

  /// An mkey for atomics, under which the registered `range` starts at address 0. It waits for the UMR's CQE.
  MemHandle make(Iov range);

 private:
  void await_completion();

  const Device& device_;
  Handle<ibv_cq> cq_;
  Handle<ibv_qp> qp_;
};

}  // namespace uctool::mlx5
