#include "bench/workloads/steering.h"

#include "bench/timing/ticks.h"

namespace uctool {
namespace {

/// A checker that cannot keep up gets a run of operations about this often.
constexpr double kSecondsBetweenRuns = 5e-3;
/// Unused checking allowance is kept for up to this long, so that a short pass is checked whole.
constexpr double kSecondsSaved = 0.1;
/// On a slow path, an operation waits no longer than this for its range to fill.
constexpr Duration kLongestWait = std::chrono::milliseconds(20);

bool swaps(const Op& op) { return op.atomic == AtomicOp::kSwap || op.atomic == AtomicOp::kCswap; }

}  // namespace

Steering::Steering(const JobContext& context, const OpSpec& spec, const SlotMap& map, Poster& poster,
                   const Region& local, bool check_all, bool singly)
    : context_(context),
      session_(context.session()),
      spec_(spec),
      map_(map),
      poster_(poster),
      local_(local),
      singly_(singly),
      checks_all_(map.ring_slots() != 0 && (check_all || singly)),
      longest_range_(
          std::max(map.ring.slots, map.working_set ? map.ring.slots_in(1 << 20) : map.ring_slots() / 8)),
      queues_(poster.qps()),
      atomics_(spec.op.transfer ? 0 : atomic_index(poster.qps(), 0)),
      check_budget_(session_, checks_are_private(session_.iface())),
      operand_budget_(session_, checks_are_private(session_.iface())) {
  const Connection& connection = *context.peer.connections[0];
  // Where the target's CPU carries the traffic, a full ring means only that much of it is still on its way.
  waits_for_slots_ = checks_all_ || connection.caps().mapped || !spec.one_sided(connection);
  const auto on_checked = [this](uint64_t qp, uint64_t ops) { queues_[qp].checked_here += ops; };
  const Buffer& buffer = local.buffer();
  if (spec.op.reads_bytes()) {
    checker_.emplace(session_, map, buffer.host(), buffer.on_gpu() != nullptr ? &buffer : nullptr,
                     check_budget_, on_checked);
  } else if (connection.caps().mapped && !check_all && !spec.op.notifies_target()) {
    // If the target read them, the lines would have to come back from its cache for the next put.
    checker_.emplace(session_, map, reinterpret_cast<std::byte*>(poster.stream(0).key->base), nullptr,
                     check_budget_, on_checked);
  }
}

void Steering::begin() {
  refilled_ = Clock::now();
  for (size_t qp = 0; qp < queues_.size(); ++qp) {
    queues_[qp] = {};
    queues_[qp].last_request = refilled_;
    for (uint64_t slot = 0; !spec_.op.transfer && slot < map_.scratch.slots; ++slot) {
      const uint64_t word = map_.scratch_word(spec_.op.atomic, qp, slot, 0);
      atomics_[atomic_index(qp, slot)] = {SlotMap::kScratchOperand + (swaps(spec_.op) ? word : 0), word, 0};
    }
  }
  // Where a post is a copy, a pass can be over in microseconds, and any check would show in its figure.
  allowance_ = context_.peer.connections[0]->caps().mapped ? 1 : INFINITY;
  checking_ = true;
}

void Steering::count_posts(size_t qp) {
  Queue& queue = queues_[qp];
  const OpRange posts{queue.position, queue.counted, poster_.posted(qp) - queue.counted};
  queue.counted += posts.count;
  (queue.aim == Aim::kScratch ? queue.scratch_ops : queue.position) += posts.count;
  if (queue.aim != Aim::kRing || posts.count == 0) return;
  allowance_ -= static_cast<double>(posts.count);
  OpRange* last = queue.busy.size() > queue.requested ? &queue.busy.back() : nullptr;
  if (last != nullptr && last->count < longest_range_ && last->number + last->count == posts.number) {
    last->count += posts.count;
  } else {
    queue.busy.push_back(posts);
  }
}

void Steering::request_checks(size_t qp, bool all) {
  Queue& queue = queues_[qp];
  for (; queue.requested != queue.busy.size(); ++queue.requested) {
    const OpRange& range = queue.busy[queue.requested];
    if (!all && &range == &queue.busy.back() && range.count < longest_range_) return;
    if (checker_) {
      if (poster_.completed(qp) < range.number + range.count) return;
      checker_->submit(qp, range);
    } else if (!poster_.request_check(qp, range)) {
      return;
    }
    queue.last_request = session_.now();
  }
}

void Steering::retire(size_t qp) {
  Queue& queue = queues_[qp];
  const uint64_t checked = checker_ ? queue.checked_here : context_.node.receipts.checked(qp);
  for (; queue.requested != 0; queue.busy.pop_front(), --queue.requested) {
    const OpRange& range = queue.busy.front();
    if (checked < queue.retired + range.count) return;
    if (spec_.op.fetches() && poster_.completed(qp) < range.number + range.count) return;
    const uint64_t mask = poster_.stream(qp).atomic.mask();
    for (uint64_t i = 0; spec_.op.fetches() && i < range.count; ++i) {
      const uint64_t expected = map_.word(qp, range.position + i) & mask;
      const uint64_t fetched = ring_atomic(qp, range.position + i).fetched;
      if (fetched == expected) continue;
      throw compare_words(expected, fetched, 8)
          ->error("the value fetched by " + name_operation(map_.op, range.number + i, qp, queues_.size()));
    }
    queue.retired += range.count;
  }
}

void Steering::settle(size_t qp) {
  session_.wait([&] {
    request_checks(qp, /*all=*/true);
    retire(qp);
    return queues_[qp].busy.empty();
  });
}

uint64_t Steering::free_slots(const Queue& queue) const {
  return map_.ring_slots() - (queue.busy.empty() ? 0 : queue.position - queue.busy.front().position);
}

void Steering::refill_allowance() {
  if (session_.now() > refilled_) {
    const double elapsed = seconds(session_.now() - std::exchange(refilled_, session_.now()));
    // Each pass starts without a receipt, and goes on with what the last one learned.
    if (const std::optional<double> told = context_.node.receipts.check_rate()) target_rate_ = *told;
    const double operands = 1 / operand_budget_.ops_per_s();
    const double rate =
        checker_ ? 1 / (1 / checker_->ops_per_s() + operands) : std::min(target_rate_, 1 / operands);
    allowance_ = std::min(allowance_ + rate * elapsed, std::max(1.0, rate * kSecondsSaved));
    checking_ |= allowance_ >= std::max(1.0, rate * kSecondsBetweenRuns);
  }
  checking_ &= allowance_ >= 1;
}

uint64_t Steering::steer(size_t qp) {
  count_posts(qp);
  if (map_.ring_slots() == 0) return aim_at_scratch(qp);
  const Queue& queue = queues_[qp];
  if (singly_) {
    settle(qp);
    return aim_at_ring(qp, Aim::kRing, RunLimit::kEndless);
  }
  if (!checks_all_) refill_allowance();
  retire(qp);
  const uint64_t free = free_slots(queue);
  request_checks(qp, !checking_ || free == 0 || session_.now() - queue.last_request > kLongestWait);
  if (checking_ && free != 0) {
    const double allowed = checks_all_ ? INFINITY : allowance_;
    return aim_at_ring(qp, Aim::kRing, static_cast<uint64_t>(std::min(static_cast<double>(free), allowed)));
  }
  if (checking_ && waits_for_slots_) return 0;
  // Unchecked messages go round scratch slots instead, since the target counts positions by the checked ones.
  if (map_.working_set && free != 0 && !spec_.op.notifies_target())
    return aim_at_ring(qp, Aim::kRingUnchecked, free);
  // If only the ring is full, look again soon.
  return std::min(aim_at_scratch(qp), checking_ ? longest_range_ : RunLimit::kEndless);
}

void Steering::point(Stream& stream, SlotMap::Row row, const BufferLayout& layout, uint64_t slot) const {
  const bool gets = spec_.op.reads_bytes();
  stream.local = local_.iov(gets ? row.destination : row.source, layout.size);
  stream.remote = gets ? row.source : row.destination;
  stream.stride = layout.stride;
  stream.slots = static_cast<uint32_t>(layout.slots);
  stream.slot = static_cast<uint32_t>(slot);
}

uint64_t Steering::aim_at_scratch(size_t qp) {
  Queue& queue = queues_[qp];
  if (std::exchange(queue.aim, Aim::kScratch) == Aim::kScratch && queue.counted != 0)
    return RunLimit::kEndless;
  const BufferLayout& scratch = map_.scratch;
  Stream& stream = poster_.stream(qp);
  const uint64_t offset = scratch.offset(0, qp, 0);
  point(stream, {offset, offset}, scratch, queue.scratch_ops % scratch.slots);
  stream.id = kUncheckedDataId;
  if (spec_.op.transfer) return RunLimit::kEndless;
  stream.atomics = &atomics_[atomic_index(qp, 0)];
  stream.bias_step = swaps(spec_.op) ? SlotMap::kScratchOperand : 0;
  stream.bias = queue.scratch_ops / scratch.slots * stream.bias_step;
  return RunLimit::kEndless;
}

uint64_t Steering::aim_at_ring(size_t qp, Aim aim, uint64_t most) {
  Queue& queue = queues_[qp];
  queue.aim = aim;
  Stream& stream = poster_.stream(qp);
  const uint64_t slot = queue.position % map_.ring.slots;
  const uint64_t count = std::min(most, map_.ring.slots - slot);
  point(stream, map_.row(qp, queue.position), map_.ring, slot);
  stream.id = kDataId;
  if (spec_.op.transfer) return count;

  stream.atomics = &ring_atomic(qp, queue.position - slot);
  stream.bias = stream.bias_step = 0;
  if (queue.prepared >= queue.position + count) return count;
  const uint64_t start = ticks();
  const uint64_t first = queue.prepared;
  for (; queue.prepared < queue.position + count; ++queue.prepared) {
    const uint64_t word = map_.word(qp, queue.prepared);
    const Atomic atomic = map_.atomic(spec_.op.atomic, word);
    stream.atomics[slot + queue.prepared - queue.position] = {atomic.operand, atomic.compare, ~word};
  }
  // Checking what they fetch takes about as long again.
  operand_budget_.spent(2 * (ticks() - start), static_cast<double>(queue.prepared - first));
  return count;
}

void Steering::request_last_checks() {
  for (size_t qp = 0; qp < queues_.size(); ++qp) {
    count_posts(qp);
    if (!checker_) request_checks(qp, /*all=*/true);
  }
}

uint64_t Steering::finish() {
  uint64_t checked = 0;
  for (size_t qp = 0; qp < queues_.size(); ++qp) request_checks(qp, /*all=*/true);
  for (size_t qp = 0; qp < queues_.size(); ++qp) {
    settle(qp);
    checked += queues_[qp].retired;
  }
  if (const std::optional<double> told = context_.node.receipts.check_rate()) target_rate_ = *told;
  return checked;
}

std::vector<uint64_t> Steering::scratch_ops() const {
  std::vector<uint64_t> counts(queues_.size());
  std::ranges::transform(queues_, counts.begin(), &Queue::scratch_ops);
  return counts;
}

void Steering::check_scratch_replies() const {
  for (size_t qp = 0; spec_.op.fetches() && qp < queues_.size(); ++qp) {
    for (uint64_t slot = 0; slot < std::min(map_.scratch.slots, queues_[qp].scratch_ops); ++slot) {
      const uint64_t laps = share(queues_[qp].scratch_ops, slot, map_.scratch.slots);
      const uint64_t expected = map_.scratch_word(spec_.op.atomic, qp, slot, laps - 1);
      if (const auto wrong = compare_words(expected, atomics_[atomic_index(qp, slot)].fetched, 8))
        throw wrong->error("the value fetched by " + map_.name_scratch(qp, slot, laps));
    }
  }
}

}  // namespace uctool
