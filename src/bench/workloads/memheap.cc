#include "bench/workloads/poster.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

constexpr uint64_t kDefaultCount = 10'000;
constexpr uint64_t kMaxSlots = 16 << 20;

/// Slots lie one after another, from an address that is aligned to `align` and to nothing larger.
BufferLayout heap_layout(const JobContext& context, const OpSpec& spec, uint64_t count) {
  const Job& job = context.job;
  BufferLayout layout{spec.size, round_up(std::max<uint64_t>(spec.size, 1), job.heap.align)};
  layout.start = round_up(BufferLayout::kGuard, 2 * job.heap.align) + job.heap.align;
  const uint64_t slots = std::clamp<uint64_t>(job.heap.size / layout.stride, 1, std::min(count, kMaxSlots));
  layout.qps = std::min<uint64_t>(context.peer.connections.size(), slots);
  layout.slots = share(slots, 0, layout.qps);
  return layout;
}

/// A heap at the target, and a local buffer of the same layout.
class Heap {
 public:
  Heap(const JobContext& context, const OpSpec& spec, const BufferLayout& layout)
      : context_(context),
        spec_(spec),
        layout_(layout),
        local_(context.session().allocate(layout.bytes(), Access::kLocal)),
        remote_(context.peer, layout.bytes()),
        atomics_(spec.op.transfer ? 0 : layout.qps * layout.slots),
        poster_(context, spec, layout.qps, remote_.key(),
                context.job.heap.blocking || context.job.intervals) {}

  /// Gives both buffers one background, and then readies both ends for the sweep.
  void prepare(const HeapSweep& sweep) {
    const uint64_t background = derive(~sweep.seed, sweep.number);
    remote_.paint(background);
    paint(context_.session(), local_.buffer(), background);
    remote_.settle();
    if (!spec_.op.writes_bytes()) remote_.fill(sweep);
    prepare_operands(sweep);
    remote_.settle();
    for (uint64_t qp = 0; qp < layout_.qps; ++qp) {
      Stream& stream = poster_.stream(qp);
      stream.remote = sweep.offset(qp, 0);
      stream.local = local_.iov(stream.remote, layout_.size);
      stream.stride = layout_.stride;
      stream.slots = static_cast<uint32_t>(layout_.slots);
      stream.slot = 0;
      stream.atomics = atomics_.empty() ? nullptr : &atomics_[qp * layout_.slots];
    }
  }

  void send(const HeapSweep& sweep) {
    Histogram waits;
    poster_.begin();
    poster_.post({sweep.count}, 0, context_.job.heap.blocking ? &waits : nullptr);
    poster_.finish(context_.job.heap.flush_worker);
  }

  /// Throws unless every fetched value is right and the whole heap is too, guard bytes included.
  void check(const HeapSweep& sweep) {
    if (!spec_.op.transfer) check_atomics(sweep);
    const bool gets = spec_.op.reads_bytes();
    if (gets) local_.buffer().refresh(0, local_.size());
    std::optional<Mismatch> mismatch = remote_.compare(local_.buffer().host());
    if (!mismatch) return;
    if (gets) std::swap(mismatch->expected, mismatch->found);
    throw sweep.blame(*mismatch);
  }

 private:
  void prepare_operands(const HeapSweep& sweep) {
    if (spec_.op.reads_bytes()) return;
    const std::jthread heartbeats = context_.session().heartbeat_thread_for(layout_.bank_bytes());
    if (spec_.op.transfer) return sweep.fill(local_.buffer());
    sweep.for_each([&](uint64_t qp, uint64_t slot) {
      const uint64_t word = sweep.key(qp, slot);
      const Atomic atomic = atomic_for(spec_.op.atomic, layout_.size, word, ~word);
      atomics_[qp * layout_.slots + slot] = {atomic.operand, atomic.compare, ~word};
    });
  }

  /// Checks the fetched values, and fills the local buffer with what the heap should hold.
  void check_atomics(const HeapSweep& sweep) {
    const std::jthread heartbeats = context_.session().heartbeat_thread_for(layout_.bank_bytes());
    sweep.fill_outcome(local_.buffer().host());
    if (!spec_.op.fetches()) return;
    sweep.for_each([&](uint64_t qp, uint64_t slot) {
      const uint64_t expected = sweep.key(qp, slot) & poster_.stream(0).atomic.mask();
      const uint64_t fetched = atomics_[qp * layout_.slots + slot].fetched;
      if (fetched != expected)
        throw compare_words(expected, fetched, 8)->error("the value fetched by " + sweep.name(qp, slot));
    });
  }

  const JobContext& context_;
  OpSpec spec_;
  BufferLayout layout_;
  Region local_;
  RemoteBuffer remote_;
  std::vector<AtomicSlot> atomics_;
  Poster poster_;
};

}  // namespace

void run_memheap(const JobContext& context) {
  const Job& job = context.job;
  Session& session = context.session();
  const OpSpec spec = OpSpec::of(context);
  if (!spec.op.needs_key()) throw Error(Fault::kMisuse, "memheap has no active messages");
  OpCounts& counts = context.result.op_counts.emplace_back(spec.counts(*context.peer.connections[0]));
  const RunLimit limit =
      job.limit({std::clamp<uint64_t>(job.heap.size / (spec.size + job.heap.align), 1, kDefaultCount)});

  session.stage = "mapping the heap";
  const BufferLayout layout = heap_layout(context, spec, limit.count);
  Heap heap(context, spec, layout);

  session.stage = "the heap's sweeps";
  Meter& meter = context.node.meter;
  context.barrier_time();
  const Time start = Clock::now();
  // A thread that is done still joins the barriers, since all threads time each sweep together.
  for (uint64_t number = 0;; ++number) {
    const bool more = number == 0 || (counts.ops < limit.count && !limit.over(start, Clock::now()));
    const HeapSweep sweep{layout, job.ops[0], job.seed, number,
                          more ? std::min(layout.qps * layout.slots, limit.count - counts.ops) : 0};
    if (more) heap.prepare(sweep);
    const BarrierResult opening = context.barrier(more);
    if (!opening.more) break;
    number == 0 ? meter.begin(Meter::kBandwidth, limit, layout.qps) : meter.resume();
    if (more) heap.send(sweep);
    context.result.add_window(opening.time, context.barrier_time());
    meter.pause();
    if (more) heap.check(sweep);
    counts.timed_ops = counts.checked_ops = counts.ops += sweep.count;
    counts.verified_bytes = counts.bytes = counts.ops * spec.size;
  }
  meter.end();
}

}  // namespace uctool
