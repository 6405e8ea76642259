#include "bench/workloads/poster.h"

#include "bench/timing/ticks.h"
#include "transport/registry.h"

namespace uctool {
namespace {

/// The most bytes that go between two readings of the clock, where posting is copying.
constexpr uint64_t kBytesPerLook = 1 << 20;
constexpr uint64_t kMaxSamplesHeld = 256;

uint64_t ops_per_look(uint64_t size) {
  return std::max<uint64_t>(1, kBytesPerLook / std::max<uint64_t>(size, 64));
}

}  // namespace

Poster::Poster(const JobContext& context, const OpSpec& spec, size_t qps, const RemoteKey& key,
               bool completions)
    : context_(context),
      session_(context.session()),
      receipts_(context.node.receipts),
      spec_(spec),
      queues_(qps) {
  for (size_t qp = 0; qp < qps; ++qp) {
    stream(qp) = spec.stream(session_, *context.peer.connections[qp]);
    stream(qp).key = &key;
    stream(qp).counted = completions;
  }
  const Connection& connection = *context.peer.connections[0];
  by_nic_ = find_transport(session_.iface().config().transport).reliable_qp() && spec.one_sided(connection);
  by_receipts_ = !spec.op.has_reply() && !spec.one_sided(connection);
  const bool shown = completions && (spec.op.has_reply() || spec.layout == Layout::kZcopy);
  hidden_ = shown || connection.caps().mapped ? 0 : session_.iface().config().tx_depth;
}

void Poster::begin() {
  for (Queue& queue : queues_) queue = {queue.stream};
  receipts_.begin(context_.peer, qps());
  metered_before_ = context_.node.meter.current().ops;
}

void Poster::raise_meter(uint64_t ops, Time now) {
  context_.node.meter.raise_to(metered_before_ + ops, (metered_before_ + ops) * spec_.size, now);
}

void Poster::note_arrivals() {
  uint64_t arrived = by_receipts_ ? receipts_.arrived().ops : 0;
  for (size_t qp = 0; !by_receipts_ && qp < qps(); ++qp)
    arrived += completed(qp) - std::min(completed(qp), hidden_);
  raise_meter(arrived, session_.now());
}

bool Poster::mark(size_t qp, const OpRange& range) {
  const bool sent = receipts_.mark(qp, totals(queues_[qp]), range);
  queues_[qp].mark_owed |= !sent;
  return sent;
}

bool Poster::has_finished(size_t qp, uint64_t ops) {
  if (spec_.op.has_reply()) return completed(qp) >= ops;
  Queue& queue = queues_[qp];
  if (queue.flush.count != 0) return false;
  if (queue.flush_covers >= ops) return true;
  const bool flushing = accepted(session_.checked(queue.stream.connection->flush(&queue.flush)));
  if (flushing) queue.flush_covers = queue.posted;
  queue.mark_owed |= !flushing;
  return flushing && queue.flush.count == 0;
}

bool Poster::request_check(size_t qp, const OpRange& range) {
  Connection& connection = *stream(qp).connection;
  // A send follows the writes of its QP, but may pass its atomics. The fence bit would prevent that, but
  // Soft-RoCE hangs if it retransmits a fenced WQE that has a read or an atomic behind it.
  if (by_nic_) return (spec_.op.transfer || has_finished(qp, range.number + range.count)) && mark(qp, range);
  // Emulated operations go as messages, which are in order already; a fence would only drain the queue.
  if (!spec_.op.notifies_target() && (spec_.one_sided(connection) || spec_.counts(connection).native))
    connection.fence();
  return mark(qp, range);
}

void Poster::set_stop(size_t qp, const Steer& steer) {
  Queue& queue = queues_[qp];
  queue.mark_owed = false;
  uint64_t ops =
      steer ? std::min(steer(qp), RunLimit::kEndless - queue.posted) : RunLimit::kEndless - queue.posted;
  if (marks_) {
    if (receipts_.mark_due(qp, totals(queue))) mark(qp, {});
    if (!queue.mark_owed) ops = std::min(ops, receipts_.ops_until_due(qp, totals(queue), spec_.size));
  }
  queue.stop = queue.posted + ops;
}

uint64_t Poster::post(RunLimit limit, uint64_t least, Histogram* latency, const Steer& steer) {
  marks_ = by_receipts_ && latency == nullptr;
  return latency != nullptr ? post_singly(limit, least, *latency, steer) : post_in_bulk(limit, least, steer);
}

inline bool Poster::post_some(Queue& queue, uint64_t wanted) {
  const uint32_t posted = queue.stream.post_loop(queue.stream, static_cast<uint32_t>(wanted));
  queue.posted += posted;
  if (posted != wanted) (void)session_.checked(queue.stream.refusal);
  return posted == wanted;
}

void Poster::post_across_stops(size_t qp, uint64_t wanted, const Steer& steer) {
  Queue& queue = queues_[qp];
  const Batch batch(queue.stream.connection->endpoint());
  for (const uint64_t end = queue.posted + wanted; queue.posted != end;) {
    if (queue.posted == queue.stop) set_stop(qp, steer);
    if (queue.posted == queue.stop || !post_some(queue, std::min(end, queue.stop) - queue.posted)) return;
  }
  if (queue.posted == queue.stop) set_stop(qp, steer);  // So that a mark shares the doorbell.
}

uint64_t Poster::post_in_bulk(RunLimit limit, uint64_t least, const Steer& steer) {
  const uint32_t depth = context_.job.depth;
  const uint64_t per_look = ops_per_look(spec_.size);
  for (size_t qp = 0; qp < qps(); ++qp) queues_[qp].quota = share(limit.count, qp, qps());
  const Time start = Clock::now();
  Time looked;
  uint64_t total = 0;
  uint64_t next_look = per_look;
  for (bool more = true; more;) {
    if (std::exchange(looked, session_.now()) != looked) {
      note_arrivals();
      const bool over = limit.over(start, looked);
      for (size_t qp = 0; qp < qps(); ++qp) {
        if (over) queues_[qp].quota = std::min(queues_[qp].quota, least);
        set_stop(qp, steer);
      }
    }
    const uint64_t before = total;
    more = false;
    size_t qp = 0;
    for (Queue& queue : queues_) {
      if (queue.mark_owed) set_stop(qp, steer);
      if (const uint64_t posted = queue.posted; posted < queue.quota) {
        const uint32_t room = depth - std::min(depth, queue.stream.in_flight.count);
        const uint64_t wanted = std::min<uint64_t>(room, queue.quota - posted);
        if (wanted != 0)
          posted + wanted < queue.stop ? (void)post_some(queue, wanted)
                                       : post_across_stops(qp, wanted, steer);
        total += queue.posted - posted;
        more |= queue.posted != queue.quota;
      }
      ++qp;
    }
    session_.progress(total != before);
    if (total >= next_look) {
      next_look = total + per_look;
      session_.check_timers();
    }
  }
  return total;
}

uint64_t Poster::post_singly(RunLimit limit, uint64_t least, Histogram& latency, const Steer& steer) {
  // With no reply, only a flush tells when the operation has happened.
  const bool replies = spec_.op.has_reply();
  least = std::min(limit.count, least * qps());
  const uint64_t per_look = std::min(ops_per_look(spec_.size), kMaxSamplesHeld);
  const Time start = Clock::now();
  std::array<uint64_t, kMaxSamplesHeld + 1> stamps;
  uint64_t total = 0;
  size_t qp = 0;
  while (total < least || (total < limit.count && !limit.over(start, session_.now()))) {
    if (queues_[qp].posted == queues_[qp].stop) set_stop(qp, steer);
    // Only the clock is read between operations. The counting waits until a few are done, or time has passed.
    const uint64_t most = std::min(per_look, limit.count - total);
    const Time looked = session_.now();
    uint64_t done = 0;
    stamps[0] = ticks();
    do {
      Stream& stream = queues_[qp].stream;
      session_.post([&] { return stream.post_loop(stream, 1) == 1 ? Status::kOk : stream.refusal; });
      session_.wait([&] {
        return replies ? stream.in_flight.count == 0
                       : session_.checked(stream.connection->flush(nullptr)) == Status::kOk;
      });
      stamps[++done] = ticks();
      ++queues_[qp].posted;
      if (++qp == qps()) qp = 0;
    } while (done != most && session_.now() == looked && queues_[qp].posted != queues_[qp].stop);
    for (uint64_t i = 0; i < done; ++i) latency.record(stamps[i + 1] - stamps[i]);
    total += done;
    session_.check_timers();
    raise_meter(total, session_.now());
  }
  return total;
}

void Poster::finish(bool whole_worker) {
  Time looked = session_.now();
  const auto wait = [&](auto done) {
    session_.wait([&] {
      if (std::exchange(looked, session_.now()) != looked) note_arrivals();
      return done();
    });
  };
  uint64_t total = 0;
  for (const Queue& queue : queues_) total += queue.posted;
  if (spec_.op.notifies_target()) {
    for (size_t qp = 0; qp < qps(); ++qp) wait([&] { return mark(qp, {}); });
    wait([&] { return receipts_.arrived().ops >= total; });
  } else if (whole_worker) {
    wait([&] { return session_.checked(session_.worker().flush(nullptr)) == Status::kOk; });
  } else if (!spec_.op.reads_bytes() || !stream(0).counted) {
    wait([&] { return session_.flushed(context_.peer); });
  }
  for (const Queue& queue : queues_) {
    wait([&] { return queue.stream.in_flight.count == 0; });
    (void)session_.checked(queue.stream.in_flight.status);
  }
  raise_meter(total, Clock::now());
}

}  // namespace uctool
