#include "conformance/bodies.h"

namespace uctool::conformance {
namespace {

Job job_for(Fixture& fixture, Workload workload, uint64_t size, uint64_t count) {
  Job job;
  job.workload = workload;
  job.size = size;
  job.count = count;
  job.latency = false;
  job.verify = Verify::kAll;
  job.depth = 32;
  job.seed = fixture.random().next();
  return job;
}

void require_count(const Measurement& result, const Job& job) {
  uint64_t ops = 0;
  for (const OpCounts& counts : result.op_counts) ops += counts.ops;
  require(ops == job.count, "the workload did not run all its operations");
}

void run(Fixture& fixture, Peer& peer, const Job& job) {
  Measurement result;
  run_job({fixture.node(), peer, job, result,
           [](bool more) {
             return BarrierResult{Clock::now(), more};
           }},
          nullptr);
  require_count(result, job);
}

void sweep_heap(Fixture& fixture, Job job, bool blocking) {
  job.heap.blocking = blocking;
  job.heap.size = 4 << 20;
  for (const bool flush_worker : {false, true}) {
    job.heap.flush_worker = flush_worker;
    run(fixture, fixture.peer(), job);
  }
}

}  // namespace

void mix(Fixture& fixture, uint64_t count, size_t peer) {
  Job job = job_for(fixture, Workload::kMix, 16 << 10, count);
  for (const Op& op : all_ops()) job.ops.emplace_back(op.name);
  run(fixture, fixture.peer(peer), job);
}

void carry_on(Fixture& fixture, uint64_t count, size_t peer) {
  if (!fixture.on_gpu()) return mix(fixture, count, peer);
  for (const char* op : {"put", "get"}) {
    Job job = job_for(fixture, Workload::kMemheap, 1000, count / 2);
    job.ops = {op};
    job.heap.size = 1 << 20;
    run(fixture, fixture.peer(peer), job);
  }
}

void memheap(Fixture& fixture, std::string_view family, bool blocking) {
  const uint64_t count = fixture.pick(blocking ? 30 : 100, 10);
  for (const Op& op : all_ops()) {
    if (family != (op.transfer ? op.name : "atomic")) continue;
    const uint64_t top = op.transfer ? fixture.pick(2 << 20, 32 << 10) : 8;
    for (uint64_t cap = op.transfer ? 128 : 4; cap <= top; cap *= op.transfer ? 4U : 2U) {
      const uint64_t size = op.transfer ? cap / 4 + fixture.random().below(cap - cap / 4) : cap;
      Job job = job_for(fixture, Workload::kMemheap, size, std::clamp<uint64_t>((4 << 20) / size, 2, count));
      job.ops = {std::string(op.name)};
      if (!op.transfer) job.heap.align = *(job.width = static_cast<uint8_t>(size));
      sweep_heap(fixture, job, blocking);
    }
  }
}

void many_senders(Fixture& fixture) {
  std::vector<std::pair<Job, Peer::Ticket>> asked;
  for (size_t i = 0; i < fixture.peers(); ++i) {
    Job job = job_for(fixture, Workload::kMix, 16 << 10, fixture.pick(5000, 500));
    job.ops = {"am"};
    asked.emplace_back(job, ask_job(fixture.peer(i), job));
  }
  for (int start_and_end = 0; start_and_end < 2; ++start_and_end) {
    for (size_t i = 0; i < fixture.peers(); ++i) fixture.peer(i).rendezvous();
  }
  for (size_t i = 0; i < fixture.peers(); ++i)
    require_count(await_job(fixture.peer(i), asked[i].second), asked[i].first);
}

}  // namespace uctool::conformance
