#include "bench/run/node.h"

#include "bench/run/job_fields.h"
#include "bench/workloads/ping_pong.h"
#include "bench/workloads/workloads.h"
#include "session/examination.h"
#include "session/pairing.h"
#include "session/rpc/rpc.h"
#include "session/survey.h"

namespace uctool {

UCTOOL_FIELDS(OpCounts, op, layout, size, native, ops, bytes, verified_bytes, timed_ops, checked_ops)
// A Measurement crosses without its times: only the initiator's clock is used.
UCTOOL_FIELDS(Measurement, op_counts, gaps)

namespace {

/// A far end's time-out, until the initiator's greeting sets it.
constexpr Duration kGreetingTimeout = std::chrono::seconds(30);

struct RunJob {
  static constexpr const char* kName = "run_job";
  using Reply = Measurement;
  Job job;
};
UCTOOL_FIELDS(RunJob, job)

void run_workload(const JobContext& context) {
  const Job& job = context.job;
  const bool in_range = std::max(job.size, job.heap.align) <= uint64_t{1} << 40 &&
                        job.layout.value_or(Layout::kShort) <= Layout::kZcopy && job.count != 0 &&
                        job.working_set.value_or(0) <= kMaxWorkingSet;
  if (!in_range || job.ops.empty() || job.depth == 0 || job.depth > kMaxTxDepth || job.heap.align == 0 ||
      context.peer.connections.empty() || !Atomic{AtomicOp::kAdd, job.width.value_or(8)}.fits(0)) {
    throw Error(Fault::kBroke, "the job is malformed");
  }
  const auto run = job.workload == Workload::kMix       ? run_mix
                   : job.workload == Workload::kMemheap ? run_memheap
                                                        : run_benchmark;
  run(context);
  context.result.gaps = context.node.meter.take_gaps();
}

}  // namespace

Node::Node(Duration timeout) : session(timeout) {
  serve_pairing(session);
  serve_survey(session);
  serve_examination(session);
  serve_echo(*this);
  session.on_open = [this] {
    messages.listen();
    receipts.listen();
  };
  serve<RunJob>(session, [this](Peer& peer, const RunJob& request) {
    Measurement result;
    run_workload({*this, peer, request.job, result, [&](bool more) {
                    peer.signal(more);
                    more = peer.await_signal();
                    return BarrierResult{Clock::now(), more};
                  }});
    return result;
  });
}

Peer::Ticket ask_job(Peer& peer, const Job& job) { return ask(peer, RunJob{job}); }
Measurement await_job(Peer& peer, Peer::Ticket ticket) { return await<RunJob>(peer, ticket); }

void run_job(const JobContext& context, const Job* reverse) {
  if (reverse == nullptr) return run_workload(context);
  const Peer::Ticket ticket = ask_job(context.peer, *reverse);
  run_workload({context.node, context.peer, context.job, context.result, [&](bool more) {
                  // The peer enters the barrier first and leaves it last, so that this end's window holds all
                  // of its traffic.
                  const bool more_there = context.peer.await_signal();
                  const BarrierResult result = context.barrier(more || more_there);
                  context.peer.signal(result.more);
                  return result;
                }});
  context.result.merge(await_job(context.peer, ticket));
}

void respond(std::unique_ptr<ByteStream> stream, const ClientContext* client_context,
             void (*serve_more)(Node&)) {
  Node node(kGreetingTimeout);
  node.session.client_context = client_context;
  // Only far ends serve these: a server must not be able to send its client elsewhere, or have it exit as if
  // it had passed.
  serve_more(node);
  Peer& peer = node.session.add_peer(client_context != nullptr ? client_context->address : "the initiator",
                                     std::move(stream));
  try {
    node.session.wait_for_peer([&] { return peer.left(); });
  } catch (const std::exception&) {
    const Error error = current_error();
    peer.leave(&error);
    throw Error(error);
  }
}

}  // namespace uctool
