#include "bench/workloads/pass.h"

#include "bench/workloads/steering.h"

namespace uctool {
namespace {

/// By default small operations spread over this much, as an application's would; a large one has one slot.
constexpr uint64_t kWorkingSet = 256 << 10;
/// Operations that are timed one by one are checked between two samples, this much at a time.
constexpr uint64_t kLatencyRingBytes = 4 << 10;

/// A ring holds twice what may be in flight, and so much that marks are few beside the operations.
uint64_t ring_slots(const Grid& grid, uint64_t depth, bool stays_in_cache) {
  const uint64_t bytes =
      std::clamp<uint64_t>(grid.links * kWorkingSet, stays_in_cache ? 1 << 20 : 4 << 20, 64 << 20);
  return std::max(2 * depth, grid.slots_in(bytes));
}

SlotMap lay_out(const Bench& bench, const Shape& shape, const PassPlan& plan) {
  const Job& job = bench.job;
  const bool singly = plan.latency != nullptr;
  const bool all = plan.verify == Verify::kAll;
  const bool mapped = bench.peer.links[0]->caps().mapped;
  Grid grid{shape.size, round_up(std::max<uint64_t>(shape.size, 1), all && shape.size <= 32 ? 8 : 64)};
  grid.links = std::min<uint64_t>(bench.peer.links.size(), plan.length.count);
  const uint64_t per_qp = share(plan.length.count, 0, grid.links);
  const auto fit = [&](uint64_t slots) { return std::clamp<uint64_t>(slots, 1, per_qp); };

  // Two atomics in flight never share a word, since only a fence would order them.
  const uint64_t usual =
      fit(shape.op.transfer ? std::min<uint64_t>(grid.slots_in(kWorkingSet), job.depth) : job.depth);
  const uint64_t asked = plan.timed && !singly && job.working_set ? fit(grid.slots_in(*job.working_set)) : 0;
  SlotMap map{std::string(shape.op.name), derive(job.seed, plan.timed ? 0 : 1), grid, grid};
  map.ring.slots = singly ? fit(grid.slots_in(kLatencyRingBytes)) : usual;
  map.ring.banks = 0;
  map.scratch.slots = singly ? 1 : asked != 0 ? asked : usual;
  if (all || plan.verify == Verify::kDuring) {
    // A thread that checks its own copies is done with one row before it starts the next.
    const bool one_row = singly || (mapped && !all && !shape.op.is(Transfer::kAm));
    const uint64_t needed = one_row ? map.ring.slots : fit(ring_slots(grid, job.depth, mapped));
    map.working_set = asked >= needed;
    map.ring.banks = (std::max(needed, asked) + map.ring.slots - 1) / map.ring.slots;
    if (map.working_set && !shape.op.is(Transfer::kAm)) map.scratch.slots = usual;
    if (all || singly) map.scratch.slots = 0;
  }
  map.ring.start = map.scratch.bytes() - Grid::kGuard;
  return map;
}

/// The buffers at both ends, and the runs over them.
class Pass {
 public:
  Pass(const Bench& bench, const Shape& shape, const PassPlan& plan)
      : bench_(bench),
        shape_(shape),
        plan_(plan),
        gets_(shape.op.is(Transfer::kGet)),
        map_(lay_out(bench, shape, plan)),
        local_(
            bench.session().allocate(gets_ ? map_.destination_bytes() : map_.source_bytes(), Access::kLocal)),
        remote_(shape.op.is(Transfer::kAm)
                    ? nullptr
                    : std::make_unique<RemoteBuffer>(bench.peer,
                                                     gets_ ? map_.source_bytes() : map_.destination_bytes())),
        poster_(bench, shape, map_.ring.links, remote_ ? remote_->key() : no_key_),
        steering_(bench, shape, map_, poster_, local_, plan.verify == Verify::kAll, plan.latency != nullptr) {
    if (!gets_) {
      paint(bench.session(), local_.buffer(), map_.key_at(0));
      return;
    }
    remote_->paint(map_.key_at(0));
    remote_->settle();
  }

  PassResult run(Meter::Kind kind, Length length, Histogram* latency) {
    const bool windowed = kind == Meter::kBandwidth;
    reset_destination();
    Meter& meter = bench_.station.meter;
    steering_.begin();
    const Time start = windowed ? bench_.line_up() : Time();
    meter.begin(kind, length, poster_.qps());
    poster_.begin();
    const uint64_t least = map_.working_set ? map_.ring_slots() : std::max<uint64_t>(map_.scratch.slots, 1);
    const uint64_t ops =
        poster_.post(length, least, latency, [this](size_t qp) { return steering_.steer(qp); });
    steering_.request_last_checks();
    poster_.finish();
    meter.end();
    if (windowed) bench_.result.add_window(start, bench_.line_up());
    const uint64_t checked = steering_.finish();
    audit();
    return {ops, checked};
  }

 private:
  void reset_destination() {
    if (!gets_) return SlotTarget::start(bench_.peer, map_, remote_.get(), std::exchange(ran_, true));
    const std::jthread beating = bench_.session().pacemaker_for(local_.size());
    map_.reset(local_.buffer());
  }

  void audit() {
    const bool checks = plan_.verify != Verify::kOff;
    if (checks) steering_.check_scratch_replies();
    if (checks && shape_.op.is(Transfer::kAm)) {
      std::vector<MessageCount> sent(poster_.qps());
      for (size_t qp = 0; qp < sent.size(); ++qp)
        sent[qp] = {poster_.posted(qp), poster_.posted(qp) * shape_.size};
      MessageDesk::confirm(bench_.peer, sent);
    }
    if (!gets_)
      return SlotTarget::finish(bench_.peer, checks ? steering_.scratch_ops() : std::vector<uint64_t>());
    const std::jthread beating = bench_.session().pacemaker_for(local_.size());
    if (checks) map_.audit(local_.buffer(), steering_.scratch_ops());
  }

  const Bench& bench_;
  Shape shape_;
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

Length warm_up_length(const Job& job, Length length) {
  if (job.warmup) return {*job.warmup};
  return {std::min<uint64_t>(length.count, 100'000), std::chrono::milliseconds(10)};
}

PassResult run_pass(const Bench& bench, const Shape& shape, const PassPlan& plan) {
  const Length warm_up = plan.timed ? warm_up_length(bench.job, plan.length) : Length{0};
  const bool singly = plan.latency != nullptr;
  Pass pass(bench, shape, plan);
  if (warm_up.count != 0) {
    Histogram discarded;
    pass.run(Meter::kWarmUp, warm_up, singly ? &discarded : nullptr);
  }
  return pass.run(!plan.timed ? Meter::kCheck
                  : singly    ? Meter::kLatency
                              : Meter::kBandwidth,
                  plan.length, plan.latency);
}

}  // namespace uctool
