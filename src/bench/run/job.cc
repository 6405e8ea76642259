#include "bench/run/job.h"

namespace uctool {

void OpCounts::add(const OpCounts& other) {
  native &= other.native;
  ops += other.ops;
  bytes += other.bytes;
  verified_bytes += other.verified_bytes;
  timed_ops += other.timed_ops;
  checked_ops += other.checked_ops;
}

void Measurement::merge(const Measurement& other) {
  for (size_t i = 0; i < other.op_counts.size(); ++i) {
    i < op_counts.size() ? op_counts[i].add(other.op_counts[i]) : op_counts.push_back(other.op_counts[i]);
  }
  seconds = std::max(seconds, other.seconds);
  ended = std::max(ended, other.ended);
  gaps.add(other.gaps);
  latency.merge(other.latency);
  ping_pong |= other.ping_pong;
}

}  // namespace uctool
