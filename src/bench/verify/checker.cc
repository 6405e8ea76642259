#include "bench/verify/checker.h"

#include "bench/timing/ticks.h"
#include "session/cpu.h"

namespace uctool {
namespace {

/// The most that is checked between two polls of the interface.
constexpr uint64_t kPieceBytes = 256 << 10;
/// After a checking thread starts, no other is added for this long.
constexpr Duration kTimeBetweenThreads = std::chrono::milliseconds(1);

}  // namespace

Checker::Checker(Session& session, const SlotMap& map, std::byte* destination, const Buffer* gpu,
                 CheckBudget& budget, OnChecked on_checked)
    : session_(session),
      map_(map),
      destination_(destination),
      gpu_(gpu),
      budget_(budget),
      on_checked_(std::move(on_checked)),
      spare_cpus_(gpu == nullptr ? session.spare_cpus : std::vector<int>()) {
  session_.add_task(*this);
}

Checker::~Checker() { session_.remove_task(*this); }

void Checker::submit(uint64_t qp, const OpRange& range) {
  const BufferLayout& ring = map_.ring;
  if (qp >= ring.qps || range.count > map_.ring_slots() ||
      waiting_ops_ + range.count > ring.qps * map_.ring_slots())
    throw Error(Fault::kBroke, "more operations are to be checked than their buffer holds");
  waiting_ops_ += range.count;
  const uint64_t most = std::max<uint64_t>(1, kPieceBytes / ring.stride);
  const std::lock_guard lock(mutex_);
  for (uint64_t done = 0; done < range.count; done += most) {
    const OpRange part{range.position + done, range.number + done, std::min(most, range.count - done)};
    for (uint64_t from = 0; from == 0 || from < ring.size; from += kPieceBytes)
      pieces_.push_back({qp, part, from, std::min(kPieceBytes, ring.size - from)});
  }
  if (!threads_.empty()) wake_.notify_all();
}

const Checker::Piece& Checker::check_next(std::unique_lock<std::mutex>& lock) {
  Piece& piece = pieces_[taken_++];
  lock.unlock();
  try {
    map_.check(destination_, gpu_, piece.qp, piece.range, piece.from, piece.length);
  } catch (const Error& error) {
    piece.failure = error;
  }
  lock.lock();
  piece.done = true;
  any_done_.store(true, std::memory_order_relaxed);
  return piece;
}

void Checker::add_thread_if_behind() {
  if (threads_.size() == spare_cpus_.size() || session_.now() - thread_added_ < kTimeBetweenThreads) return;
  const bool piling_up = waiting_ops_ > map_.ring.qps * map_.ring_slots() / 4;
  if (!piling_up && !(threads_.empty() && budget_.used_up())) return;
  thread_added_ = session_.now();
  try {
    threads_.emplace_back([this, cpu = spare_cpus_[threads_.size()]](const std::stop_token& stop) {
      if (!try_to_pin_thread(cpu)) unpin_thread();
      for (std::unique_lock lock(mutex_);
           wake_.wait(lock, stop, [this] { return taken_ != pieces_.size(); });)
        check_next(lock);
    });
  } catch (const std::system_error&) {
    spare_cpus_.resize(threads_.size());  // Less is checked, and the row says how much.
  }
}

unsigned Checker::work() {
  add_thread_if_behind();
  if (threads_.empty() || !budget_.used_up()) {
    std::unique_lock lock(mutex_);
    if (taken_ != pieces_.size()) {
      const uint64_t start = ticks();
      const Piece& piece = check_next(lock);
      const uint64_t size = map_.ring.size;
      budget_.spent(ticks() - start, piece.length == size
                                         ? static_cast<double>(piece.range.count)
                                         : static_cast<double>(piece.length) / static_cast<double>(size));
    }
  }
  return any_done_.load(std::memory_order_relaxed) ? retire() : 0;
}

unsigned Checker::retire() {
  const std::lock_guard lock(mutex_);
  any_done_.store(false, std::memory_order_relaxed);
  for (; !pieces_.empty() && pieces_.front().done; pieces_.pop_front(), --taken_) {
    const Piece& piece = pieces_.front();
    if (piece.failure) throw Error(*piece.failure);
    if (piece.from + piece.length != map_.ring.size) continue;
    waiting_ops_ -= piece.range.count;
    on_checked_(piece.qp, piece.range.count);
  }
  return 1;
}

}  // namespace uctool
