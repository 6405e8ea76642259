#include "bench/job.h"

namespace uctool {

void Tally::add(const Tally& other) {
  native &= other.native;
  ops += other.ops;
  bytes += other.bytes;
  verified_bytes += other.verified_bytes;
  timed_ops += other.timed_ops;
  checked_ops += other.checked_ops;
}

void Measurement::merge(const Measurement& other) {
  for (size_t i = 0; i < other.tallies.size(); ++i) {
    i < tallies.size() ? tallies[i].add(other.tallies[i]) : tallies.push_back(other.tallies[i]);
  }
  seconds = std::max(seconds, other.seconds);
  ended = std::max(ended, other.ended);
  gaps.add(other.gaps);
  latency.merge(other.latency);
  ping_pong |= other.ping_pong;
}

}  // namespace uctool
