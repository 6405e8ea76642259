#include "bench/workloads/mix_lane.h"
#include "bench/workloads/shape.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

constexpr uint64_t kDefaultCount = 100'000;
constexpr uint64_t kArenaBytes = 256 << 10;
/// Operations that one link posts before the next has its turn.
constexpr uint64_t kTurn = 64;

Tally tally_of(const MixKind& kind, const Link& link, uint64_t max_size) {
  const std::string op(kind.op->name);
  if (!kind.op->transfer)
    return {op, std::nullopt, kind.width, link.caps().native(kind.op->atomic, kind.width)};
  return {op, kind.layout, std::nullopt, link.native(*kind.op->transfer, kind.layout, max_size)};
}

class Mix {
 public:
  explicit Mix(const Bench& bench)
      : bench_(bench),
        kinds_(mix_kinds(bench.job)),
        parts_(parts(bench)),
        shadow_(Buffer::anonymous(parts_.bytes())),
        buffers_(bench.session().allocate(Grid{0, MixLane::buffer_bytes(bench.job), 1, parts_.links}.bytes(),
                                          Access::kLocal)),
        target_(bench.peer, parts_.bytes()) {
    const Job& job = bench.job;
    const uint64_t lane_bytes = MixLane::buffer_bytes(job);
    lanes_.reserve(parts_.links);
    for (size_t link = 0; link < parts_.links; ++link) {
      const uint64_t base = parts_.offset(0, link, 0);
      MixModel model(kinds_, job.size, derive(job.seed, link), {shadow_.data() + base, parts_.size}, base);
      lanes_.emplace_back(bench, kinds_, link, std::move(model), buffers_.iov(link * lane_bytes, lane_bytes),
                          target_.key());
    }
    for (const MixKind& kind : kinds_)
      bench.result.tallies.push_back(tally_of(kind, *bench.peer.links[0], job.size));
    paint_target();
    MessageDesk::expect(bench.peer, job.seed);
  }

  void run(Length length) {
    Session& session = bench_.session();
    Meter& meter = bench_.station.meter;
    Receipts& receipts = bench_.station.receipts;
    const Time start = bench_.line_up();
    meter.begin(Meter::kBandwidth, length, lanes_.size());
    receipts.begin(bench_.peer, lanes_.size(), &meter);
    uint64_t posted = 0;
    do {
      bool round_over = false;
      for (MixLane& lane : lanes_) {
        posted += lane.post(std::min({kTurn, length.count - posted, share(length.count, 0, lanes_.size())}));
        round_over |= lane.model().round_over();
        session.turn(/*progressed=*/true);
      }
      if (round_over) end_round();
      session.keep_alive();
    } while (posted < length.count && !length.over(start, session.now()));
    end_round();
    for (MixLane& lane : lanes_) lane.mark();
    session.wait([&] { return receipts.arrived().ops >= posted; });
    meter.end();
    bench_.result.add_window(start, bench_.line_up());

    std::vector<MessageCount> sent;
    sent.reserve(lanes_.size());
    for (const MixLane& lane : lanes_) sent.push_back(lane.sent());
    MessageDesk::confirm(bench_.peer, sent);
    for (Tally& tally : bench_.result.tallies) {
      tally.verified_bytes = tally.bytes;
      tally.timed_ops = tally.checked_ops = tally.ops;
    }
  }

 private:
  /// One slot for each link's part of the target, with a guard after it.
  static Grid parts(const Bench& bench) {
    const uint64_t links = bench.peer.links.size();
    const uint64_t size =
        MixModel::kWordBytes + round_up(std::max(kArenaBytes / links, 4 * bench.job.size + 17), 64);
    return {size, size + 64, 1, links};
  }

  void paint_target() {
    const uint64_t key = derive(~bench_.job.seed, paintings_++);
    target_.paint(key);
    paint(bench_.session(), shadow_.data(), shadow_.size(), key);
    target_.settle();
  }

  void end_round() {
    bench_.session().flush(bench_.peer);
    for (MixLane& lane : lanes_) lane.retire_all();
    if (const std::optional<Mismatch> mismatch = target_.compare(shadow_.data())) {
      const uint64_t part = (std::max(mismatch->offset, parts_.start) - parts_.start) / parts_.stride;
      throw lanes_[std::min(part, parts_.links - 1)].blame(*mismatch);
    }
    if (lanes_[0].model().wears_out_target()) paint_target();
    for (MixLane& lane : lanes_) lane.model().start_round();
  }

  const Bench& bench_;
  std::vector<MixKind> kinds_;
  Grid parts_;
  Buffer shadow_;
  Region buffers_;
  RemoteBuffer target_;
  std::vector<MixLane> lanes_;
  uint64_t paintings_ = 0;
};

}  // namespace

void run_mix(const Bench& bench) {
  bench.session().stage = "the mix";
  require_cpu_access(bench.session(), "mix", "use --mem host,cuda, or memheap");
  Mix(bench).run(bench.job.length({kDefaultCount}));
}

}  // namespace uctool
