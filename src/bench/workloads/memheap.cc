#include "bench/workloads/poster.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

constexpr uint64_t kDefaultCount = 10'000;
constexpr uint64_t kMaxSlots = 16 << 20;

/// Slots lie one after another, from an address that is aligned to `align` and to nothing larger.
Grid heap_grid(const Bench& bench, const Shape& shape, uint64_t count) {
  const Job& job = bench.job;
  Grid grid{shape.size, round_up(std::max<uint64_t>(shape.size, 1), job.align)};
  grid.start = round_up(Grid::kGuard, 2 * job.align) + job.align;
  const uint64_t slots = std::clamp<uint64_t>(job.heap_size / grid.stride, 1, std::min(count, kMaxSlots));
  grid.links = std::min<uint64_t>(bench.peer.links.size(), slots);
  grid.slots = share(slots, 0, grid.links);
  return grid;
}

/// A heap at the target, and a local buffer of the same layout.
class Heap {
 public:
  Heap(const Bench& bench, const Shape& shape, const Grid& grid)
      : bench_(bench),
        shape_(shape),
        grid_(grid),
        local_(bench.session().allocate(grid.bytes(), Access::kLocal)),
        remote_(bench.peer, grid.bytes()),
        atomics_(shape.op.transfer ? 0 : grid.links * grid.slots),
        poster_(bench, shape, grid.links, remote_.key(), bench.job.blocking || bench.job.intervals) {}

  /// Gives both buffers one background, and then readies both ends for the sweep.
  void prepare(const Round& sweep) {
    const uint64_t background = derive(~sweep.seed, sweep.number);
    remote_.paint(background);
    paint(bench_.session(), local_.buffer(), background);
    remote_.settle();
    if (!shape_.op.is(Transfer::kPut)) remote_.fill(sweep);
    prepare_operands(sweep);
    remote_.settle();
    for (uint64_t qp = 0; qp < grid_.links; ++qp) {
      Stream& stream = poster_.stream(qp);
      stream.remote = sweep.offset(qp, 0);
      stream.local = local_.iov(stream.remote, grid_.size);
      stream.stride = grid_.stride;
      stream.slots = static_cast<uint32_t>(grid_.slots);
      stream.slot = 0;
      stream.atomics = atomics_.empty() ? nullptr : &atomics_[qp * grid_.slots];
    }
  }

  void send(const Round& sweep) {
    Histogram waits;
    poster_.begin();
    poster_.post({sweep.count}, 0, bench_.job.blocking ? &waits : nullptr);
    poster_.finish(bench_.job.flush_worker);
  }

  /// Throws unless every fetched value is right and the whole heap is too, guard bytes included.
  void check(const Round& sweep) {
    if (!shape_.op.transfer) check_atomics(sweep);
    const bool gets = shape_.op.is(Transfer::kGet);
    if (gets) local_.buffer().refresh(0, local_.size());
    std::optional<Mismatch> mismatch = remote_.compare(local_.buffer().host());
    if (!mismatch) return;
    if (gets) std::swap(mismatch->expected, mismatch->found);
    throw sweep.blame(*mismatch);
  }

 private:
  void prepare_operands(const Round& sweep) {
    if (shape_.op.is(Transfer::kGet)) return;
    const std::jthread beating = bench_.session().pacemaker_for(grid_.bank_bytes());
    if (shape_.op.transfer) return sweep.fill(local_.buffer());
    sweep.for_each([&](uint64_t qp, uint64_t slot) {
      const uint64_t word = sweep.key(qp, slot);
      const Atomic atomic = atomic_for(shape_.op.atomic, grid_.size, word, ~word);
      atomics_[qp * grid_.slots + slot] = {atomic.operand, atomic.compare, ~word};
    });
  }

  /// It also makes the local buffer what the heap should be.
  void check_atomics(const Round& sweep) {
    const std::jthread beating = bench_.session().pacemaker_for(grid_.bank_bytes());
    sweep.fill_outcome(local_.buffer().host());
    if (!shape_.op.fetches) return;
    sweep.for_each([&](uint64_t qp, uint64_t slot) {
      const uint64_t expected = sweep.key(qp, slot) & poster_.stream(0).atomic.mask();
      const uint64_t fetched = atomics_[qp * grid_.slots + slot].fetched;
      if (fetched != expected)
        throw compare_words(expected, fetched, 8)->error("the value fetched by " + sweep.name(qp, slot));
    });
  }

  const Bench& bench_;
  Shape shape_;
  Grid grid_;
  Region local_;
  RemoteBuffer remote_;
  std::vector<AtomicSlot> atomics_;
  Poster poster_;
};

}  // namespace

void run_memheap(const Bench& bench) {
  const Job& job = bench.job;
  Session& session = bench.session();
  const Shape shape = Shape::of(bench);
  if (shape.op.is(Transfer::kAm)) throw Error(Fault::kMisuse, "memheap has no active messages");
  Tally& tally = bench.result.tallies.emplace_back(shape.tally(*bench.peer.links[0]));
  const Length length =
      job.length({std::clamp<uint64_t>(job.heap_size / (shape.size + job.align), 1, kDefaultCount)});

  session.stage = "mapping the heap";
  const Grid grid = heap_grid(bench, shape, length.count);
  Heap heap(bench, shape, grid);

  session.stage = "the heap's sweeps";
  Meter& meter = bench.station.meter;
  bench.line_up();
  const Time start = Clock::now();
  // A thread that is done goes on meeting the others, since each sweep is a window that all of them share.
  for (uint64_t number = 0;; ++number) {
    const bool more = number == 0 || (tally.ops < length.count && !length.over(start, Clock::now()));
    const Round sweep{grid, job.ops[0], job.seed, number,
                      more ? std::min(grid.links * grid.slots, length.count - tally.ops) : 0};
    if (more) heap.prepare(sweep);
    const Meeting opening = bench.meet(more);
    if (!opening.more) break;
    number == 0 ? meter.begin(Meter::kBandwidth, length, grid.links) : meter.resume();
    if (more) heap.send(sweep);
    bench.result.add_window(opening.time, bench.line_up());
    meter.pause();
    if (more) heap.check(sweep);
    tally.timed_ops = tally.checked_ops = tally.ops += sweep.count;
    tally.verified_bytes = tally.bytes = tally.ops * shape.size;
  }
  meter.end();
}

}  // namespace uctool
