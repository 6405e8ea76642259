#pragma once

#include "bench/station.h"
#include "bench/stream.h"

namespace uctool {

/// Refuses, as a misuse that a scenario skips for, if this end's memory is on a GPU. `what` is the subject of
/// "needs memory that the CPU can touch".
void require_cpu_access(const Session& session, const std::string& what, std::string remedy);

/// A job's one operation, with its layout settled.
struct Shape {
  static Shape of(const Bench& bench);

  /// A stream on `link`, with all but its addresses.
  Stream stream(const Session& session, Link& link) const;
  Tally tally(const Link& link) const;
  /// Whether the far end can see the operation arrive, and so send it back.
  bool can_ping_pong() const {
    return op.is(Transfer::kAm) || (op.is(Transfer::kPut) && size != 0 && pollable);
  }
  /// Whether the operation brings something back, so that its completion shows that it has happened.
  bool has_reply() const { return op.is(Transfer::kGet) || op.fetches; }
  /// Whether it takes effect without the target's CPU.
  bool one_sided(const Link& link) const;

  const Op& op;
  uint64_t size;
  Layout layout;
  bool pollable = true;  ///< Whether the CPUs of both ends can watch their buffers.
};

}  // namespace uctool
