#pragma once

#include <functional>
#include <vector>

#include "bench/workloads/op_spec.h"

namespace uctool {

/// Posts one kind of operation on each QP, and tells the meter what has arrived. The caller sets the streams'
/// addresses.
class Poster {
 public:
  /// May change the addresses of a QP's stream, and returns how many operations may use them; 0 waits. It is
  /// called when those have gone, and whenever the clock has been read.
  using Steer = std::function<uint64_t(size_t qp)>;

  /// Make it after the buffers: how they are registered decides which loop posts. With `completions` false,
  /// only a flush ends the operations.
  Poster(const JobContext& context, const OpSpec& spec, size_t qps, const RemoteKey& key,
         bool completions = true);

  size_t qps() const { return queues_.size(); }
  Stream& stream(size_t qp) { return queues_[qp].stream; }
  /// Since begin().
  uint64_t posted(size_t qp) const { return queues_[qp].posted; }
  /// For operations with a reply: how many have completed, counting from the first.
  uint64_t completed(size_t qp) const {
    return posted(qp) - std::min<uint64_t>(posted(qp), queues_[qp].stream.in_flight.count);
  }

  /// Counts from zero. The meter's counts go on from where they are.
  void begin();
  /// Posts as fast as the depth allows, or with `latency` one at a time, timing each. Unless the count is
  /// less, each QP posts `least` even if the time runs out. Returns how many were posted.
  uint64_t post(RunLimit limit, uint64_t least, Histogram* latency, const Steer& steer = {});
  /// Asks the target to check a range of what has been posted. Returns false if that cannot be done yet.
  bool request_check(size_t qp, const OpRange& range);
  /// Waits until the far end has everything; with `whole_worker`, by a flush of the worker.
  void finish(bool whole_worker = false);

 private:
  struct Queue {
    Stream stream;
    uint64_t posted = 0;
    uint64_t quota = 0;
    uint64_t stop = 0;          ///< At this many posted, a mark or new steering is due.
    bool mark_owed = false;     ///< A mark found no room, so it goes before anything else.
    Completion flush{};         ///< Of has_finished().
    uint64_t flush_covers = 0;  ///< The operations that were posted before it.
  };

  Receipts::Totals totals(const Queue& queue) const { return {queue.posted, queue.posted * spec_.size}; }
  bool mark(size_t qp, const OpRange& range);
  /// Whether the first `ops` atomics have taken effect. For those with no reply, it starts a flush to find
  /// out.
  bool has_finished(size_t qp, uint64_t ops);
  void set_stop(size_t qp, const Steer& steer);
  bool post_some(Queue& queue, uint64_t wanted);
  void post_across_stops(size_t qp, uint64_t wanted, const Steer& steer);
  uint64_t post_in_bulk(RunLimit limit, uint64_t least, const Steer& steer);
  uint64_t post_singly(RunLimit limit, uint64_t least, Histogram& latency, const Steer& steer);
  void note_arrivals();
  void raise_meter(uint64_t ops, Time now);

  const JobContext& context_;
  Session& session_;
  Receipts& receipts_;
  OpSpec spec_;
  std::vector<Queue> queues_;
  bool by_nic_;       ///< Whether NICs do the operations, on an RC or DC QP.
  bool by_receipts_;  ///< Whether only the target can tell what has arrived.
  uint64_t hidden_;  ///< Else, how many operations of a QP may be on their way with no completion to show it.
  bool marks_ = false;  ///< Whether this pass sends marks to learn of arrivals.
  uint64_t metered_before_ = 0;
};

}  // namespace uctool
