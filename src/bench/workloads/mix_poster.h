#pragma once

#include <array>
#include <vector>

#include "bench/run/node.h"
#include "bench/workloads/mix_model.h"

namespace uctool {

/// Posts the mix's operations on one connection, and checks what each brings back.
class MixPoster {
 public:
  /// Bytes of local buffer that one MixPoster needs.
  static uint64_t buffer_bytes(const Job& job) { return job.depth * slot_bytes(job); }

  MixPoster(const JobContext& context, const std::vector<MixKind>& kinds, size_t index, MixModel model,
            Iov buffer, const RemoteKey& key);

  MixModel& model() { return model_; }
  const MessageCount& sent() const { return sent_; }

  /// Posts up to `count` operations, fewer if the round ends, and returns how many.
  uint64_t post(uint64_t count);
  /// Asks for a receipt, which tells the meter that the operations so far have arrived.
  void mark();
  /// Waits for everything in flight, and checks it.
  void retire_all();
  /// The error for a mismatch at an offset in this connection's part of the target.
  Error blame(Mismatch mismatch) const;

 private:
  /// An operation's own buffers. The next operation gets the same ones, unless this one is still in flight.
  struct Slot {
    Completion done;
    bool busy = false;
    MixStep step{};
    uint64_t fetched = 0;
    uint64_t should_fetch = 0;
    std::byte* data = nullptr;
    std::byte* expected = nullptr;
    std::array<Iov, 3> entries;
    size_t entry_count = 0;

    IovList iov() const { return {entries.data(), entry_count}; }
  };

  /// How a run's operations are cut up. The scatter list runs backwards, so no two entries adjoin.
  struct Cut {
    size_t header = 0;  ///< Of a message: how many of its bytes go as the header.
    std::array<size_t, 3> offsets{};
    std::array<size_t, 3> lengths{};
    size_t count = 0;
  };

  static uint64_t slot_bytes(const Job& job) { return 2 * round_up(job.size + 8, 64); }

  void start_run();
  /// Posts the next `count` operations of the run, unless the round ends first. `one(slot)` does each.
  template <class One>
  uint64_t repeat(uint64_t count, One one);
  template <class Attempt>
  void issue(const MixStep& step, Attempt attempt);
  void cut_up(Slot& slot) const;
  void put(Slot& slot);
  void get(Slot& slot);
  void send(Slot& slot);
  void atomic(Slot& slot);

  void retire(Slot& slot);
  void check_get(const Slot& slot, const std::byte* expected) const;
  void check_fetched(const Slot& slot) const;
  std::string name(const MixStep& step) const;

  const JobContext& context_;
  const std::vector<MixKind>& kinds_;
  size_t index_;
  Connection& connection_;
  MixModel model_;
  uint32_t lkey_;
  const RemoteKey& key_;
  std::vector<Slot> slots_;
  size_t next_slot_ = 0;
  MessageCount sent_;
  Receipts::Totals posted_;

  MixRun run_{};  ///< Its count is of the operations that are left.
  const MixKind* kind_ = nullptr;
  Cut cut_;
  Batch<Endpoint>* batch_ = nullptr;  ///< During post().
};

}  // namespace uctool
