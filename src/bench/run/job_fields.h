#pragma once

#include "bench/run/job.h"
#include "bench/verify/buffer_layout.h"
#include "session/rpc/rpc.h"

// How jobs and their buffers' layouts cross the control channel.
namespace uctool {

UCTOOL_FIELDS(BufferLayout, size, stride, slots, qps, banks, start)
UCTOOL_FIELDS(Gaps, longest, longest_unusual)
UCTOOL_FIELDS(MemheapOptions, size, align, flush_worker, blocking)
UCTOOL_FIELDS(Job, workload, ops, layout, size, width, count, duration, warmup, latency, bandwidth, verify,
              intervals, depth, working_set, seed, heap)

}  // namespace uctool
