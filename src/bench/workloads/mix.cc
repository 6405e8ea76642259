#include "bench/workloads/mix_poster.h"
#include "bench/workloads/op_spec.h"
#include "bench/workloads/workloads.h"

namespace uctool {
namespace {

constexpr uint64_t kDefaultMixOps = 100'000;
constexpr uint64_t kArenaBytes = 256 << 10;
/// Operations posted on one connection before moving to the next.
constexpr uint64_t kOpsPerVisit = 64;

OpCounts counts_of(const MixKind& kind, const Connection& connection, uint64_t max_size) {
  OpCounts counts =
      OpSpec{*kind.op, kind.op->transfer ? max_size : kind.width, kind.layout}.counts(connection);
  if (kind.op->transfer) counts.size.reset();  // Its sizes vary.
  return counts;
}

class Mix {
 public:
  explicit Mix(const JobContext& context)
      : context_(context),
        kinds_(mix_kinds(context.job)),
        parts_(parts(context)),
        shadow_(Buffer::anonymous(parts_.bytes())),
        buffers_(context.session().allocate(
            BufferLayout{0, MixPoster::buffer_bytes(context.job), 1, parts_.qps}.bytes(), Access::kLocal)),
        target_(context.peer, parts_.bytes()) {
    const Job& job = context.job;
    const uint64_t poster_bytes = MixPoster::buffer_bytes(job);
    posters_.reserve(parts_.qps);
    for (size_t qp = 0; qp < parts_.qps; ++qp) {
      const uint64_t base = parts_.offset(0, qp, 0);
      MixModel model(kinds_, job.size, derive(job.seed, qp), {shadow_.data() + base, parts_.size}, base);
      posters_.emplace_back(context, kinds_, qp, std::move(model),
                            buffers_.iov(qp * poster_bytes, poster_bytes), target_.key());
    }
    for (const MixKind& kind : kinds_)
      context.result.op_counts.push_back(counts_of(kind, *context.peer.connections[0], job.size));
    paint_target();
    AmCounter::expect(context.peer, job.seed);
  }

  void run(RunLimit limit) {
    Session& session = context_.session();
    Meter& meter = context_.node.meter;
    Receipts& receipts = context_.node.receipts;
    const Time start = context_.barrier_time();
    meter.begin(Meter::kBandwidth, limit, posters_.size());
    receipts.begin(context_.peer, posters_.size(), &meter);
    uint64_t posted = 0;
    do {
      bool round_over = false;
      for (MixPoster& poster : posters_) {
        posted += poster.post(
            std::min({kOpsPerVisit, limit.count - posted, share(limit.count, 0, posters_.size())}));
        round_over |= poster.model().round_over();
        session.progress(/*progressed=*/true);
      }
      if (round_over) end_round();
      session.keep_alive();
    } while (posted < limit.count && !limit.over(start, session.now()));
    end_round();
    for (MixPoster& poster : posters_) poster.mark();
    session.wait([&] { return receipts.arrived().ops >= posted; });
    meter.end();
    context_.result.add_window(start, context_.barrier_time());

    std::vector<MessageCount> sent;
    sent.reserve(posters_.size());
    for (const MixPoster& poster : posters_) sent.push_back(poster.sent());
    AmCounter::confirm(context_.peer, sent);
    for (OpCounts& counts : context_.result.op_counts) {
      counts.verified_bytes = counts.bytes;
      counts.timed_ops = counts.checked_ops = counts.ops;
    }
  }

 private:
  /// One slot for each connection's part of the target, with a guard after it.
  static BufferLayout parts(const JobContext& context) {
    const uint64_t connections = context.peer.connections.size();
    const uint64_t size =
        MixModel::kWordBytes + round_up(std::max(kArenaBytes / connections, 4 * context.job.size + 17), 64);
    return {size, size + 64, 1, connections};
  }

  void paint_target() {
    const uint64_t key = derive(~context_.job.seed, paintings_++);
    target_.paint(key);
    paint(context_.session(), shadow_.data(), shadow_.size(), key);
    target_.settle();
  }

  void end_round() {
    context_.session().flush(context_.peer);
    for (MixPoster& poster : posters_) poster.retire_all();
    if (const std::optional<Mismatch> mismatch = target_.compare(shadow_.data())) {
      const uint64_t part = (std::max(mismatch->offset, parts_.start) - parts_.start) / parts_.stride;
      throw posters_[std::min(part, parts_.qps - 1)].blame(*mismatch);
    }
    if (posters_[0].model().wears_out_target()) paint_target();
    for (MixPoster& poster : posters_) poster.model().start_round();
  }

  const JobContext& context_;
  std::vector<MixKind> kinds_;
  BufferLayout parts_;
  Buffer shadow_;
  Region buffers_;
  RemoteBuffer target_;
  std::vector<MixPoster> posters_;
  uint64_t paintings_ = 0;
};

}  // namespace

void run_mix(const JobContext& context) {
  context.session().stage = "the mix";
  require_cpu_access(context.session(), "mix", "use --mem host,cuda, or memheap");
  Mix(context).run(context.job.limit({kDefaultMixOps}));
}

}  // namespace uctool
