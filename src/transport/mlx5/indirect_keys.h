#pragma once

#include "transport/verbs/reliable/reliable_iface.h"

namespace uctool::mlx5 {

/// Makes indirect keys. A key is filled by a work request (a UMR), so this has a queue pair of its own,
/// which libmlx5 drives.
class IndirectKeys {
 public:
  explicit IndirectKeys(const ReliableIface& iface);

  /// A key for atomics under which registered bytes start at address 0. It waits for the device.
  MemHandle make(Iov pinned);

 private:
  void await_completion();

  const Device& device_;
  Handle<ibv_cq> cq_;
  Handle<ibv_qp> qp_;
};

}  // namespace uctool::mlx5
