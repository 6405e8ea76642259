#include "bench/station.h"

#include "bench/conformance/requests.h"
#include "bench/fabric/agent.h"
#include "bench/job_fields.h"
#include "bench/workloads/ping_pong.h"
#include "bench/workloads/workloads.h"
#include "session/examination.h"
#include "session/pairing.h"
#include "session/rpc.h"
#include "session/survey.h"

namespace uctool {

UCTOOL_FIELDS(Tally, op, layout, size, native, ops, bytes, verified_bytes, timed_ops, checked_ops)
// Without its time: the end that asks has the one clock.
UCTOOL_FIELDS(Measurement, tallies, gaps)

namespace {

/// Until the initiator's greeting says otherwise.
constexpr Duration kGreetingTimeout = std::chrono::seconds(30);

struct RunJob {
  static constexpr const char* kName = "run_job";
  using Reply = Measurement;
  Job job;
};
UCTOOL_FIELDS(RunJob, job)

void run_workload(const Bench& bench) {
  const Job& job = bench.job;
  const bool in_range = std::max(job.size, job.align) <= uint64_t{1} << 40 &&
                        job.layout.value_or(Layout::kShort) <= Layout::kZcopy && job.count != 0 &&
                        job.working_set.value_or(0) <= kMaxWorkingSet;
  if (!in_range || job.ops.empty() || job.depth == 0 || job.depth > kMaxTxDepth || job.align == 0 ||
      bench.peer.links.empty() || !Atomic{AtomicOp::kAdd, job.width.value_or(8)}.fits(0)) {
    throw Error(Fault::kBroke, "the job is malformed");
  }
  const auto run = job.workload == Workload::kMix       ? run_mix
                   : job.workload == Workload::kMemheap ? run_memheap
                                                        : run_benchmark;
  run(bench);
  bench.result.gaps = bench.station.meter.take_gaps();
}

}  // namespace

Station::Station(Duration timeout) : session(timeout) {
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
                    return Meeting{Clock::now(), more};
                  }});
    return result;
  });
}

Station::~Station() = default;

Peer::Ticket ask_job(Peer& peer, const Job& job) { return ask(peer, RunJob{job}); }
Measurement await_job(Peer& peer, Peer::Ticket ticket) { return await<RunJob>(peer, ticket); }

void run_job(const Bench& bench, const Job* reverse) {
  if (reverse == nullptr) return run_workload(bench);
  const Peer::Ticket ticket = ask_job(bench.peer, *reverse);
  run_workload({bench.station, bench.peer, bench.job, bench.result, [&](bool more) {
                  // The peer comes first and leaves last, so that this end's window holds all of its traffic.
                  const bool more_there = bench.peer.await_signal();
                  const Meeting meeting = bench.meet(more || more_there);
                  bench.peer.signal(meeting.more);
                  return meeting;
                }});
  bench.result.merge(await_job(bench.peer, ticket));
}

void respond(std::unique_ptr<ByteStream> stream, const Tenancy* tenancy) {
  Station station(kGreetingTimeout);
  station.session.tenancy = tenancy;
  // Only here: a server must not be able to send its client elsewhere, or have it exit as if it had passed.
  fabric::serve_agent(station.session);
  conformance::serve_requests(station);
  Peer& peer =
      station.session.add_peer(tenancy != nullptr ? tenancy->address : "the initiator", std::move(stream));
  try {
    station.session.wait_for_peer([&] { return peer.left(); });
  } catch (const std::exception&) {
    const Error error = current_error();
    peer.leave(&error);
    throw Error(error);
  }
}

}  // namespace uctool
