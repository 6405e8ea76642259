#pragma once

#include <atomic>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "bench/verify/check_budget.h"
#include "bench/verify/slot_map.h"

namespace uctool {

/// Checks the ring of a SlotMap, at the end where the bytes land. It works a little in each
/// Session::progress(), and starts threads on the session's spare CPUs when that is not enough.
class Checker final : public Task {
 public:
  /// Runs in the session's thread, in the order of submit().
  using OnChecked = std::function<void(uint64_t qp, uint64_t ops)>;

  /// `gpu` is as for SlotMap::check().
  Checker(Session& session, const SlotMap& map, std::byte* destination, const Buffer* gpu,
          CheckBudget& budget, OnChecked on_checked);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker();

  /// The operations must have landed. Throws a Fault::kBroke if the ring cannot hold so many.
  void submit(uint64_t qp, const OpRange& range);
  /// How fast operations may be submitted.
  double ops_per_s() noexcept { return spare_cpus_.empty() ? budget_.ops_per_s() : INFINITY; }
  size_t threads() const { return threads_.size(); }

  /// Throws a Fault::kCorrupt for the first wrong byte.
  unsigned step() override { return waiting_ops_ != 0 ? work() : 0; }

 private:
  /// Some operations, or some bytes of a long one.
  struct Piece {
    uint64_t qp;
    OpRange range;
    uint64_t from;
    uint64_t length;
    bool done = false;
    std::optional<Error> failure{};
  };

  unsigned work();
  void add_thread_if_behind();
  /// Checks the oldest piece that nobody has taken, which it returns, with the lock released meanwhile.
  const Piece& check_next(std::unique_lock<std::mutex>& lock);
  unsigned retire();

  Session& session_;
  const SlotMap map_;
  std::byte* destination_;
  const Buffer* gpu_;
  CheckBudget& budget_;
  OnChecked on_checked_;
  std::vector<int> spare_cpus_;
  uint64_t waiting_ops_ = 0;
  Time thread_added_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Piece> pieces_;
  size_t taken_ = 0;  ///< The pieces before this one are being checked, or done.
  std::atomic<bool> any_done_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace uctool
