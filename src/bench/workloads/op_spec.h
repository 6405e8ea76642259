#pragma once

#include "bench/run/node.h"
#include "transport/loops/stream.h"

namespace uctool {

/// Throws a Fault::kMisuse, which a scenario takes as a skip, if this end's memory is on a GPU. `what` is the
/// subject of "needs memory that the CPU can touch".
void require_cpu_access(const Session& session, const std::string& what, std::string remedy);

/// A job's one operation, with its layout settled.
struct OpSpec {
  static OpSpec of(const JobContext& context);

  /// A stream on `connection`, with all but its addresses.
  Stream stream(const Session& session, Connection& connection) const;
  OpCounts counts(const Connection& connection) const;
  /// Whether the far end can see the operation arrive, and so send it back.
  bool can_ping_pong() const { return op.notifies_target() || (op.writes_bytes() && size != 0 && pollable); }
  /// Whether it takes effect without the target's CPU.
  bool one_sided(const Connection& connection) const;

  const Op& op;
  uint64_t size;
  Layout layout;
  bool pollable = true;  ///< Whether the CPUs of both ends can watch their buffers.
};

}  // namespace uctool
