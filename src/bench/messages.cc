#include "bench/messages.h"

#include <fmt/core.h>

#include "session/rpc.h"

namespace uctool {

UCTOOL_FIELDS(MessageCount, messages, bytes, lengths)

namespace {

struct Expect {
  static constexpr const char* kName = "expect";
  using Reply = Done;
  uint64_t seed = 0;
  bool check = false;
};
UCTOOL_FIELDS(Expect, seed, check)

struct Count {
  static constexpr const char* kName = "count";
  using Reply = std::vector<MessageCount>;
  uint64_t links = 0;
};
UCTOOL_FIELDS(Count, links)

Status send_empty(Link& link, AmId id) noexcept {
  return link.send(link.direct(Transfer::kAm, Layout::kShortIov, 0) ? Layout::kShortIov : Layout::kBcopy, id,
                   {}, {}, nullptr);
}

}  // namespace

MessageDesk::MessageDesk(Session& session) : session_(session) {
  serve<Expect>(session, [this](Peer& peer, const Expect& request) {
    for (size_t i = 0; i < peer.links.size(); ++i) {
      inboxes_[peer.links[i]->endpoint().index()] = {{}, request.check, request.seed, i, peer.links.size()};
    }
  });
  serve<Count>(session, [this](Peer& peer, const Count& request) {
    std::vector<MessageCount> counts;
    for (size_t i = 0; i < std::min<size_t>(request.links, peer.links.size()); ++i) {
      const Endpoint& endpoint = peer.links[i]->endpoint();
      if (endpoint.status() == Status::kCorrupt) throw Error(Fault::kCorrupt, endpoint.failure());
      counts.push_back(inboxes_[endpoint.index()].count);
    }
    return counts;
  });
}

void MessageDesk::listen() {
  Iface& iface = session_.iface();
  inboxes_.resize(iface.config().max_endpoints);
  owed_acks_.reserve(inboxes_.size());
  iface.set_handler(kDataId, AmHandler::of<&MessageDesk::on_data>(*this));
  iface.set_handler(kSyncId, AmHandler::of<&MessageDesk::on_sync>(*this));
  iface.set_handler(kAckId, AmHandler::of<&MessageDesk::on_ack>(*this));
  session_.add_task(*this);
}

void MessageDesk::expect(Peer& peer, uint64_t seed, bool check) { call(peer, Expect{seed, check}); }

void MessageDesk::sync(Peer& peer) {
  const uint64_t wanted = acks_ + peer.links.size();
  for (const auto& link : peer.links) session_.post([&] { return send_empty(*link, kSyncId); });
  session_.wait([&] { return acks_ >= wanted; });
}

void MessageDesk::confirm(Peer& peer, const std::vector<MessageCount>& sent) {
  std::vector<MessageCount> got = call(peer, Count{sent.size()});
  got.resize(sent.size());
  for (size_t link = 0; link < sent.size(); ++link) {
    if (got[link] == sent[link]) continue;
    throw Error(
        Fault::kCorrupt,
        fmt::format("active messages were lost, repeated or cut on queue pair {}: {} of {} bytes were "
                    "sent, and {} of {} bytes arrived",
                    link, sent[link].messages, sent[link].bytes, got[link].messages, got[link].bytes));
  }
}

void MessageDesk::on_data(Endpoint& from, const Message& message) noexcept {
  Inbox& inbox = inboxes_[from.index()];
  if (inbox.check) return check(inbox, from, message);
  inbox.count.bytes += message.length;
  // A branch, or the two sums become one vector, which is slow to read back.
  if (message.last()) ++inbox.count.messages;
}

void MessageDesk::check(Inbox& inbox, Endpoint& from, const Message& message) noexcept {
  const uint64_t number = inbox.count.messages;
  const auto name = [&] { return name_operation("am", number, inbox.link, inbox.links); };
  const uint64_t key = message_key(inbox.seed, inbox.link, number);
  if (message.offset != inbox.assembled) {
    (void)from.fail(Status::kCorrupt,
                    fmt::format("wrong data in {}, offset {}: the fragment for offset {} came instead",
                                name(), inbox.assembled, message.offset));
  } else if (const auto mismatch = check_pattern(message.data, message.length, key, message.offset)) {
    (void)from.fail(Status::kCorrupt, mismatch->error(name()).what());
  }
  inbox.assembled = message.last() ? 0 : message.offset + message.length;
  if (message.last()) inbox.count.add_checked(message.total);
}

void MessageDesk::on_sync(Endpoint& from, const Message& /*message*/) noexcept {
  if (owed_acks_.size() < inboxes_.size()) owed_acks_.push_back(from.index());
}

unsigned MessageDesk::step() noexcept {
  if (owed_acks_.empty()) return 0;
  return static_cast<unsigned>(std::erase_if(owed_acks_, [this](uint32_t index) {
    Link* link = session_.worker().link_at(index);
    return link == nullptr || send_empty(*link, kAckId) != Status::kNoResource;
  }));
}

}  // namespace uctool
