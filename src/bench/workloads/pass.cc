#include "bench/workloads/pass.h"

#include "bench/workloads/steering.h"

namespace uctool {
namespace {

/// By default small operations spread over this much, as an application's would; a large one has one slot.
constexpr uint64_t kWorkingSet = 256 << 10;
/// Operations that are timed one by one are checked between two samples, this much at a time.
constexpr uint64_t kLatencyRingBytes = 4 << 10;

/// The ring of checked slots holds twice what may be in flight, and enough that few marks are needed.
uint64_t ring_slots(const BufferLayout& layout, uint64_t depth, bool stays_in_cache) {
  const uint64_t bytes =
      std::clamp<uint64_t>(layout.qps * kWorkingSet, stays_in_cache ? 1 << 20 : 4 << 20, 64 << 20);
  return std::max(2 * depth, layout.slots_in(bytes));
}

SlotMap lay_out(const JobContext& context, const OpSpec& spec, const PassPlan& plan) {
  const Job& job = context.job;
  const bool singly = plan.latency != nullptr;
  const bool all = plan.verify == Verify::kAll;
  const bool mapped = context.peer.connections[0]->caps().mapped;
  BufferLayout layout{spec.size, round_up(std::max<uint64_t>(spec.size, 1), all && spec.size <= 32 ? 8 : 64)};
  layout.qps = std::min<uint64_t>(context.peer.connections.size(), plan.limit.count);
  const uint64_t per_qp = share(plan.limit.count, 0, layout.qps);
  const auto fit = [&](uint64_t slots) { return std::clamp<uint64_t>(slots, 1, per_qp); };

  // Two atomics in flight never share a word, since only a fence would order them.
  const uint64_t usual =
      fit(spec.op.transfer ? std::min<uint64_t>(layout.slots_in(kWorkingSet), job.depth) : job.depth);
  const uint64_t asked =
      plan.timed && !singly && job.working_set ? fit(layout.slots_in(*job.working_set)) : 0;
  SlotMap map{std::string(spec.op.name), derive(job.seed, plan.timed ? 0 : 1), layout, layout};
  map.ring.slots = singly ? fit(layout.slots_in(kLatencyRingBytes)) : usual;
  map.ring.banks = 0;
  map.scratch.slots = singly ? 1 : asked != 0 ? asked : usual;
  if (all || plan.verify == Verify::kDuring) {
    // A thread that checks its own copies is done with one row before it starts the next.
    const bool one_row = singly || (mapped && !all && !spec.op.notifies_target());
    const uint64_t needed = one_row ? map.ring.slots : fit(ring_slots(layout, job.depth, mapped));
    map.working_set = asked >= needed;
    map.ring.banks = (std::max(needed, asked) + map.ring.slots - 1) / map.ring.slots;
    if (map.working_set && !spec.op.notifies_target()) map.scratch.slots = usual;
    if (all || singly) map.scratch.slots = 0;
  }
  map.ring.start = map.scratch.bytes() - BufferLayout::kGuard;
  return map;
}

/// The buffers at both ends, and the runs over them.
class Pass {
 public:
  Pass(const JobContext& context, const OpSpec& spec, const PassPlan& plan)
      : context_(context),
        spec_(spec),
        plan_(plan),
        gets_(spec.op.reads_bytes()),
        map_(lay_out(context, spec, plan)),
        local_(context.session().allocate(gets_ ? map_.destination_bytes() : map_.source_bytes(),
                                          Access::kLocal)),
        remote_(!spec.op.needs_key()
                    ? nullptr
                    : std::make_unique<RemoteBuffer>(context.peer,
                                                     gets_ ? map_.source_bytes() : map_.destination_bytes())),
        poster_(context, spec, map_.ring.qps, remote_ ? remote_->key() : no_key_),
        steering_(context, spec, map_, poster_, local_, plan.verify == Verify::kAll,
                  plan.latency != nullptr) {
    if (!gets_) {
      paint(context.session(), local_.buffer(), map_.pattern_at(0));
      return;
    }
    remote_->paint(map_.pattern_at(0));
    remote_->settle();
  }

  PassResult run(Meter::Kind kind, RunLimit limit, Histogram* latency) {
    const bool windowed = kind == Meter::kBandwidth;
    reset_destination();
    Meter& meter = context_.node.meter;
    steering_.begin();
    const Time start = windowed ? context_.barrier_time() : Time();
    meter.begin(kind, limit, poster_.qps());
    poster_.begin();
    const uint64_t least = map_.working_set ? map_.ring_slots() : std::max<uint64_t>(map_.scratch.slots, 1);
    const uint64_t ops =
        poster_.post(limit, least, latency, [this](size_t qp) { return steering_.steer(qp); });
    steering_.request_last_checks();
    poster_.finish();
    meter.end();
    if (windowed) context_.result.add_window(start, context_.barrier_time());
    const uint64_t checked = steering_.finish();
    audit();
    return {ops, checked};
  }

 private:
  void reset_destination() {
    if (!gets_) return SlotTarget::start(context_.peer, map_, remote_.get(), std::exchange(ran_, true));
    const std::jthread heartbeats = context_.session().heartbeat_thread_for(local_.size());
    map_.reset(local_.buffer());
  }

  void audit() {
    const bool checks = plan_.verify != Verify::kOff;
    if (checks) steering_.check_scratch_replies();
    if (checks && spec_.op.notifies_target()) {
      std::vector<MessageCount> sent(poster_.qps());
      for (size_t qp = 0; qp < sent.size(); ++qp)
        sent[qp] = {poster_.posted(qp), poster_.posted(qp) * spec_.size};
      AmCounter::confirm(context_.peer, sent);
    }
    if (!gets_)
      return SlotTarget::finish(context_.peer, checks ? steering_.scratch_ops() : std::vector<uint64_t>());
    const std::jthread heartbeats = context_.session().heartbeat_thread_for(local_.size());
    if (checks) map_.audit(local_.buffer(), steering_.scratch_ops());
  }

  const JobContext& context_;
  OpSpec spec_;
  PassPlan plan_;
  bool gets_;
  SlotMap map_;
  Region local_;
  std::unique_ptr<RemoteBuffer> remote_;
  RemoteKey no_key_;
  Poster poster_;
  Steering steering_;
  bool ran_ = false;
};

}  // namespace

RunLimit warm_up_limit(const Job& job, RunLimit limit) {
  if (job.warmup) return {*job.warmup};
  return {std::min<uint64_t>(limit.count, 100'000), std::chrono::milliseconds(10)};
}

PassResult run_pass(const JobContext& context, const OpSpec& spec, const PassPlan& plan) {
  const RunLimit warm_up = plan.timed ? warm_up_limit(context.job, plan.limit) : RunLimit{0};
  const bool singly = plan.latency != nullptr;
  Pass pass(context, spec, plan);
  if (warm_up.count != 0) {
    Histogram discarded;
    pass.run(Meter::kWarmUp, warm_up, singly ? &discarded : nullptr);
  }
  return pass.run(!plan.timed ? Meter::kCheck
                  : singly    ? Meter::kLatency
                              : Meter::kBandwidth,
                  plan.limit, plan.latency);
}

}  // namespace uctool
