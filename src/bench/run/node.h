#pragma once

#include <functional>
#include <memory>

#include "bench/run/counter_sampler.h"
#include "bench/run/job.h"
#include "bench/timing/meter.h"
#include "bench/verify/am_counter.h"
#include "bench/verify/remote_buffer.h"
#include "bench/verify/slot_target.h"
#include "session/session.h"

namespace uctool {

class Echo;

/// One end of a run: a session that answers every request of the workloads. Each end has a Node, so either
/// can be the target. Destroy its FarEnds first.
struct Node {
  explicit Node(Duration timeout);

  Session session;
  BufferHost buffers{session};
  AmCounter messages{session};
  Receipts receipts{session};
  SlotTarget slots{session, buffers, messages, receipts};
  CounterSampler sampler{session};
  Meter meter;
  std::shared_ptr<Echo> echo;
  /// Connections whose failure does not end the session.
  std::vector<std::unique_ptr<Connection>> loose_connections;
};

/// What every thread and direction of a run learns at a barrier.
struct BarrierResult {
  Time time;  ///< When the last thread or direction arrived.
  bool more;  ///< Whether any of them has more to send.
};

/// All that a workload needs to run one job towards one peer.
struct JobContext {
  Node& node;
  Peer& peer;
  const Job& job;
  Measurement& result;
  /// Waits for the other threads and the other direction, which must call it equally often. A figure is taken
  /// over the time between two barriers, so that only concurrent traffic is summed.
  std::function<BarrierResult(bool more)> barrier;

  Time barrier_time() const { return barrier(false).time; }
  Session& session() const { return node.session; }
};

/// Runs a job towards the peer. With a `reverse` job, the peer runs that one towards this end meanwhile.
void run_job(const JobContext& context, const Job* reverse);

/// Has the peer run a job towards this end. This end must answer each JobContext::barrier() there with a
/// Peer::rendezvous().
Peer::Ticket ask_job(Peer& peer, const Job& job);
Measurement await_job(Peer& peer, Peer::Ticket ticket);

/// Acts as the far end for the initiator on `stream`, until it leaves. An error is sent to it, then thrown.
/// `serve_more` adds the requests that only a far end may answer.
void respond(std::unique_ptr<ByteStream> stream, const ClientContext* client_context,
             void (*serve_more)(Node&));

}  // namespace uctool
