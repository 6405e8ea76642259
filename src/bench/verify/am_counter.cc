#include "bench/verify/am_counter.h"

#include <fmt/core.h>

#include "bench/timing/ticks.h"
#include "session/rpc/rpc.h"

namespace uctool {

UCTOOL_FIELDS(MessageCount, messages, bytes, lengths)

namespace {

struct Expect {
  static constexpr const char* kName = "expect";
  using Reply = Done;
  uint64_t seed = 0;
};
UCTOOL_FIELDS(Expect, seed)

struct Count {
  static constexpr const char* kName = "count";
  using Reply = std::vector<MessageCount>;
  uint64_t qps = 0;
};
UCTOOL_FIELDS(Count, qps)

}  // namespace

AmCounter::AmCounter(Session& session) : session_(session) {
  serve<Expect>(session, [this](Peer& peer, const Expect& request) {
    for (size_t i = 0; i < peer.connections.size(); ++i) {
      inboxes_[peer.connections[i]->endpoint().index()] = {{}, request.seed, i, peer.connections.size()};
    }
  });
  serve<Count>(session, [this](Peer& peer, const Count& request) {
    std::vector<MessageCount> counts;
    for (size_t i = 0; i < std::min<size_t>(request.qps, peer.connections.size()); ++i) {
      const Endpoint& endpoint = peer.connections[i]->endpoint();
      if (endpoint.status() == Status::kCorrupt) throw Error(Fault::kCorrupt, endpoint.failure());
      counts.push_back(inboxes_[endpoint.index()].count);
    }
    return counts;
  });
}

void AmCounter::listen() {
  Iface& iface = session_.iface();
  inboxes_.resize(iface.config().max_endpoints);
  checked_.inboxes = unchecked_.inboxes = inboxes_.data();
  iface.set_handler(kDataId, AmHandler::of<&Handler::on_data>(checked_));
  iface.set_handler(kUncheckedDataId, AmHandler::of<&Handler::on_data>(unchecked_));
}

void AmCounter::expect(Peer& peer, uint64_t seed) { call(peer, Expect{seed}); }

void AmCounter::expect_slots(const Peer& peer, const SlotMap& map, CheckBudget& budget) {
  map_ = &map;
  budget_ = &budget;
  std::ranges::fill(inboxes_, Inbox{});
  for (size_t i = 0; i < map.ring.qps; ++i)
    inboxes_[peer.connections[i]->endpoint().index()] = {{}, 0, i, map.ring.qps, 0, map.ring_slots() != 0};
}

void AmCounter::confirm(Peer& peer, const std::vector<MessageCount>& sent) {
  std::vector<MessageCount> got = call(peer, Count{sent.size()});
  got.resize(sent.size());
  for (size_t qp = 0; qp < sent.size(); ++qp) {
    if (got[qp] == sent[qp]) continue;
    throw Error(
        Fault::kCorrupt,
        fmt::format("active messages were lost, repeated or cut on queue pair {}: {} of {} bytes were "
                    "sent, and {} of {} bytes arrived",
                    qp, sent[qp].messages, sent[qp].bytes, got[qp].messages, got[qp].bytes));
  }
}

void AmCounter::Handler::on_data(Endpoint& from, const Message& message) noexcept {
  Inbox& inbox = inboxes[from.index()];
  if (checks) return counter.on_checked_data(inbox, from, message);
  inbox.count.bytes += message.length;
  // Without this branch the compiler pairs the two sums in one vector, which is slow to read back.
  if (message.last()) ++inbox.count.messages;
}

void AmCounter::on_checked_data(Inbox& inbox, Endpoint& from, const Message& message) noexcept {
  if (inbox.from_slots) return check_slot(inbox, from, message);
  check(inbox, from, message, message_pattern(inbox.seed, inbox.qp, inbox.count.messages));
  if (message.last()) inbox.count.add_checked(message.total);
}

void AmCounter::check_slot(Inbox& inbox, Endpoint& from, const Message& message) noexcept {
  const BufferLayout& ring = map_->ring;
  if (inbox.position == inbox.row_end) {
    inbox.key = map_->pattern_at(map_->row(inbox.qp, inbox.position).source);
    inbox.row_end += ring.slots;
  }
  // Reading the clock costs more than checking a short message, so few of those are timed.
  if (message.length >= 2048 || inbox.position % 61 == 0 || budget_->learning()) {
    const uint64_t start = ticks();
    check(inbox, from, message, inbox.key);
    budget_->spent(ticks() - start,
                   static_cast<double>(message.length + 1) / static_cast<double>(message.total + 1));
  } else {
    check(inbox, from, message, inbox.key);
  }
  inbox.count.bytes += message.length;
  if (!message.last()) return;
  ++inbox.count.messages;
  ++inbox.position;
  inbox.key += ring.stride / 8 * kPatternStep;
}

inline void AmCounter::check(Inbox& inbox, Endpoint& from, const Message& message, uint64_t key) noexcept {
  if (message.offset != inbox.assembled ||
      !matches_pattern(message.data, message.length, key, message.offset))
    reject(inbox, from, message, key);
  inbox.assembled = message.last() ? 0 : message.offset + message.length;
}

void AmCounter::reject(const Inbox& inbox, Endpoint& from, const Message& message, uint64_t key) noexcept {
  const std::string name = name_operation("am", inbox.count.messages, inbox.qp, inbox.qps);
  if (message.offset != inbox.assembled) {
    (void)from.fail(Status::kCorrupt,
                    fmt::format("wrong data in {}, offset {}: the fragment for offset {} came instead", name,
                                inbox.assembled, message.offset));
    return;
  }
  const Mismatch mismatch =
      check_pattern(message.data, message.length, key, message.offset).value_or(Mismatch{});
  (void)from.fail(Status::kCorrupt, mismatch.error(name).what());
}

}  // namespace uctool
