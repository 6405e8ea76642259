#include "bench/workloads/traffic.h"

#include <fmt/core.h>

#include "bench/ticks.h"

namespace uctool {
namespace {

/// The most bytes that go between two readings of the clock, where posting is copying.
constexpr uint64_t kBytesPerLook = 1 << 20;
constexpr uint64_t kMaxSamplesHeld = 256;

Error unfit_for_gpu(const std::string& what, std::string remedy) {
  Error error = unsupported(what, std::move(remedy));
  error.fault = Fault::kMisuse;
  return error;
}

/// With GPU memory at either end, zcopy is the one layout that serves in both directions.
Shape shape_on_gpu(const Bench& bench, const Op& op) {
  if (op.is(Transfer::kAm)) {
    throw unfit_for_gpu(
        "active messages land in the transport's host buffers, so they cannot test GPU memory",
        "use put or get");
  }
  const Layout layout = bench.job.layout.value_or(Layout::kZcopy);
  if (layout != Layout::kZcopy)
    require_cpu_access(bench.session(), fmt::format("the {} layout", name(layout)), "use --layout zcopy");
  return {op, bench.job.size, layout, /*pollable=*/false};
}

}  // namespace

void require_cpu_access(const Session& session, const std::string& what, std::string remedy) {
  const MemoryType memory = session.iface().config().memory;
  if (!memory.on_gpu()) return;
  throw unfit_for_gpu(fmt::format("{} needs memory that the CPU can touch at the sending end, and {} is not",
                                  what, memory.name()),
                      std::move(remedy));
}

Shape Shape::of(const Bench& bench) {
  const Job& job = bench.job;
  const Op& op = find_op(job.ops[0]);
  if (!op.transfer) return {op, job.width.value_or(8), Layout::kShort};
  if (bench.session().iface().config().uses_gpu()) return shape_on_gpu(bench, op);
  return {op, job.size, job.layout.value_or(bench.peer.links[0]->caps().best_layout(*op.transfer, job.size))};
}

Stream Shape::stream(const Session& session, Link& link) const {
  Stream stream;
  stream.link = &link;
  stream.burst = find_burst(link, session.iface().config().transport, op, layout, size);
  stream.atomic = {op.atomic, static_cast<uint8_t>(size)};
  return stream;
}

Tally Shape::tally(const Link& link) const {
  if (!op.transfer) return {std::string(op.name), std::nullopt, size, link.caps().native(op.atomic, size)};
  return {std::string(op.name), layout, size, link.native(*op.transfer, layout, size)};
}

Traffic::Traffic(const Bench& bench, const Shape& shape, const Grid& grid)
    : bench_(bench),
      shape_(shape),
      grid_(grid),
      local_(bench.session().allocate(grid.bytes(), Access::kLocal)),
      atomics_(shape.op.transfer ? 0 : grid.banks * grid.links * grid.slots),
      posted_(grid.links) {
  if (!shape.op.is(Transfer::kAm)) remote_.emplace(bench.peer, grid.bytes());
  for (uint64_t link = 0; link < grid.links; ++link) {
    Stream& stream = streams_.emplace_back(shape.stream(bench.session(), *bench.peer.links[link]));
    stream.key = remote_ ? &remote_->key() : &no_key_;
    stream.stride = grid.stride;
    stream.slots = static_cast<uint32_t>(grid.slots);
    stream.id = kDataId;
  }
}

void Traffic::prepare_local(const Round& round) {
  if (shape_.op.is(Transfer::kGet)) return;
  const std::jthread beating = bench_.session().pacemaker_for(grid_.bank_bytes());
  if (shape_.op.transfer) return round.fill(local_.buffer());
  round.for_each([&](uint64_t link, uint64_t slot) {
    const uint64_t word = round.key(link, slot);
    const Atomic atomic = atomic_for(shape_.op.atomic, grid_.size, word, ~word);
    atomic_slot(round.bank(), link, slot) = {atomic.operand, atomic.compare, ~word};
  });
}

void Traffic::check_local(const Round& round) {
  const std::jthread beating = bench_.session().pacemaker_for(grid_.bank_bytes());
  if (shape_.op.is(Transfer::kGet)) round.check(local_.buffer());
  if (!shape_.op.fetches) return;
  round.for_each([&](uint64_t link, uint64_t slot) {
    const uint64_t expected = round.key(link, slot) & streams_[0].atomic.mask();
    const uint64_t fetched = atomic_slot(round.bank(), link, slot).fetched;
    if (fetched != expected)
      throw compare_words(expected, fetched, 8)->error("the value fetched by " + round.name(link, slot));
  });
}

void Traffic::reset(const Round& round) {
  const uint64_t background = derive(~round.seed, round.number);
  if (remote_) remote_->paint(background);
  paint(bench_.session(), local_.buffer(), background);
  if (remote_) remote_->settle();
  if (target_fills()) remote_->fill(round);
  prepare_local(round);
  if (remote_) remote_->settle();
  aim(round.bank());
}

void Traffic::compare(const Round& round, bool laps) {
  if (shape_.op.is(Transfer::kGet)) local_.buffer().refresh(0, local_.size());
  std::optional<Mismatch> mismatch = remote_->compare(local());
  if (!mismatch) return;
  if (shape_.op.is(Transfer::kGet)) std::swap(mismatch->expected, mismatch->found);
  throw round.blame(*mismatch, [&](uint64_t link, uint64_t slot) {
    return laps && slot < posted_[link] ? slot + (posted_[link] - 1 - slot) / grid_.slots * grid_.slots
                                        : round.operation(slot);
  });
}

void Traffic::aim(uint64_t bank) {
  for (uint64_t link = 0; link < grid_.links; ++link) {
    Stream& stream = streams_[link];
    stream.remote = grid_.offset(bank, link, 0);
    stream.local = local_.iov(stream.remote, grid_.size);
    stream.atomics = atomics_.empty() ? nullptr : &atomic_slot(bank, link, 0);
    stream.slot = 0;
    stream.bias = 0;
    posted_[link] = 0;
  }
}

uint64_t Traffic::post(Length length, Histogram* latency) {
  return latency != nullptr ? post_singly(length, *latency) : post_in_bulk(length);
}

uint64_t Traffic::post_in_bulk(Length length) {
  Session& session = bench_.session();
  Meter& meter = bench_.station.meter;
  const uint32_t depth = bench_.job.depth;
  const uint64_t ops_per_look = std::max<uint64_t>(1, kBytesPerLook / grid_.stride);
  std::vector<uint64_t> quotas(grid_.links);
  for (uint64_t link = 0; link < grid_.links; ++link) quotas[link] = share(length.count, link, grid_.links);
  const Time start = Clock::now();
  uint64_t total = 0;
  uint64_t next_look = ops_per_look;
  for (bool more = true; more;) {
    const uint64_t before = total;
    const bool over = length.over(start, session.now());
    more = false;
    for (size_t link = 0; link < streams_.size(); ++link) {
      Stream& stream = streams_[link];
      const uint64_t quota = over ? std::min(quotas[link], grid_.slots) : quotas[link];
      if (posted_[link] >= quota) continue;
      const uint32_t room = depth - std::min(depth, stream.in_flight.count);
      const auto wanted = static_cast<uint32_t>(std::min<uint64_t>(room, quota - posted_[link]));
      const uint32_t posted = wanted != 0 ? stream.burst(stream, wanted) : 0;
      if (posted != wanted) (void)session.checked(stream.refusal);
      posted_[link] += posted;
      total += posted;
      more |= posted_[link] != quota;
    }
    if (total != before) meter.add(total - before, (total - before) * grid_.size, session.now());
    session.turn(total != before);
    if (total >= next_look) {
      next_look = total + ops_per_look;
      session.look_up();
    }
  }
  return total;
}

uint64_t Traffic::post_singly(Length length, Histogram& latency) {
  Session& session = bench_.session();
  // With no reply, only a flush tells when the operation has happened.
  const bool replies = shape_.op.is(Transfer::kGet) || shape_.op.fetches;
  const uint64_t least = std::min(length.count, grid_.links * grid_.slots);
  const uint64_t ops_per_look = std::clamp<uint64_t>(kBytesPerLook / grid_.stride, 1, kMaxSamplesHeld);
  const Time start = Clock::now();
  std::array<uint64_t, kMaxSamplesHeld + 1> stamps;
  uint64_t total = 0;
  size_t link = 0;
  while (total < least || (total < length.count && !length.over(start, session.now()))) {
    // Only the clock is read between operations. The counting waits until a few are done, or time has passed.
    const uint64_t most = std::min(ops_per_look, length.count - total);
    const Time looked = session.now();
    uint64_t done = 0;
    stamps[0] = ticks();
    do {
      Stream& stream = streams_[link];
      session.post([&] { return stream.burst(stream, 1) == 1 ? Status::kOk : stream.refusal; });
      session.wait([&] {
        return replies ? stream.in_flight.count == 0
                       : session.checked(stream.link->flush(nullptr)) == Status::kOk;
      });
      stamps[++done] = ticks();
      if (++link == streams_.size()) link = 0;
    } while (done != most && session.now() == looked);
    for (uint64_t i = 0; i < done; ++i) latency.record(stamps[i + 1] - stamps[i]);
    total += done;
    session.look_up();
    bench_.station.meter.add(done, done * grid_.size, session.now());
  }
  for (link = 0; link < streams_.size(); ++link) posted_[link] += share(total, link, streams_.size());
  return total;
}

void Traffic::finish() {
  Session& session = bench_.session();
  if (shape_.op.is(Transfer::kAm)) {
    bench_.station.messages.sync(bench_.peer);
  } else if (!shape_.op.is(Transfer::kGet) || !streams_[0].counted) {
    session.flush(bench_.peer);
  }
  await_completions();
}

void Traffic::await_completions() {
  Session& session = bench_.session();
  for (Stream& stream : streams_) {
    session.wait([&] { return stream.in_flight.count == 0; });
    (void)session.checked(stream.in_flight.status);
  }
}

}  // namespace uctool
