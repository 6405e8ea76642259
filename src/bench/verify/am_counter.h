#pragma once

#include <cstdint>
#include <vector>

#include "bench/verify/check_budget.h"
#include "bench/verify/slot_map.h"
#include "session/session.h"

namespace uctool {

/// The workloads' active-message ids.
enum : AmId {
  kDataId,           ///< Counted, and every byte checked.
  kUncheckedDataId,  ///< Only counted.
  kMarkId,
  kReceiptId,
  kPingId,
  kPongId,
  kUncheckedPingId,
  kUncheckedPongId
};

/// The data messages that have gone over a connection since the target began to expect them.
struct MessageCount {
  uint64_t messages = 0;
  uint64_t bytes = 0;
  uint64_t lengths = 0;  ///< A digest of the lengths in order, where they may differ.

  void add_checked(uint64_t length) noexcept {
    ++messages;
    bytes += length;
    lengths = derive(lengths, length);
  }
  bool operator==(const MessageCount&) const = default;
};

/// Both halves of a stream of active messages: it counts and checks those that arrive, and asks the far end's
/// AmCounter about those that this end sent.
class AmCounter {
 public:
  explicit AmCounter(Session& session);
  /// Call it once the session's interface is open.
  void listen();

  static uint64_t message_pattern(uint64_t seed, uint64_t qp, uint64_t number) {
    return derive(HeapSweep::qp_seed(seed, qp), number);
  }

  /// Has the peer count from zero. Message N on a connection, of any length, must hold the pattern of
  /// message_pattern().
  static void expect(Peer& peer, uint64_t seed);
  /// At the target: counts from zero. Each message as kDataId must hold what the map's next ring slot would.
  /// The map and the budget must outlive the messages.
  void expect_slots(const Peer& peer, const SlotMap& map, CheckBudget& budget);
  /// After Receipts::sync(): throws a Fault::kCorrupt unless the peer counted what was sent on each QP.
  static void confirm(Peer& peer, const std::vector<MessageCount>& sent);

 private:
  struct Inbox {
    MessageCount count;
    uint64_t seed = 0;
    size_t qp = 0;
    size_t qps = 0;
    size_t assembled = 0;  ///< Bytes so far of a message that comes in fragments.

    bool from_slots = false;
    uint64_t position = 0;  ///< In the ring.
    uint64_t row_end = 0;   ///< The position at which `key` must be looked up again.
    uint64_t key = 0;
  };

  /// Both ids lead to one function, since an indirect call with two targets is slower.
  struct Handler {
    AmCounter& counter;
    bool checks;
    Inbox* inboxes = nullptr;

    void on_data(Endpoint& from, const Message& message) noexcept;
  };

  [[gnu::noinline]] void on_checked_data(Inbox& inbox, Endpoint& from, const Message& message) noexcept;
  void check_slot(Inbox& inbox, Endpoint& from, const Message& message) noexcept;
  static void check(Inbox& inbox, Endpoint& from, const Message& message, uint64_t key) noexcept;
  [[gnu::cold]] static void reject(const Inbox& inbox, Endpoint& from, const Message& message,
                                   uint64_t key) noexcept;

  Session& session_;
  std::vector<Inbox> inboxes_;  ///< By Endpoint::index().
  Handler checked_{*this, true};
  Handler unchecked_{*this, false};
  const SlotMap* map_ = nullptr;
  CheckBudget* budget_ = nullptr;
};

}  // namespace uctool
