#include <fmt/core.h>

#include "bench/conformance/arena.h"
#include "bench/conformance/bodies.h"
#include "bench/conformance/requests.h"
#include "bench/workloads/shape.h"
#include "transport/protocol/native.h"

namespace uctool::conformance {
namespace {

constexpr size_t kPage = 4096;
constexpr uint64_t kAftermath = 200;

/// Posts a put, a get or a fetching add of the bytes of `local`, which for the add must be a host word.
Status access(Link& link, std::string_view op, Iov local, uint64_t offset, const RemoteKey& key,
              Completion* done) {
  if (op == "put") return link.put(Layout::kZcopy, {&local, 1}, offset, key, done);
  if (op == "get") return link.get(Layout::kZcopy, {&local, 1}, offset, key, done);
  return link.atomic({AtomicOp::kAdd, 8, 1}, offset, key, reinterpret_cast<uint64_t*>(local.data), done);
}

/// The link has failed with `wanted`: its completion must end, and later calls must give the failure.
void require_failure(Trial& trial, Link& link, const Completion& done, Status wanted,
                     const std::string& what) {
  require_status(link.endpoint().status(), wanted, what);
  trial.session().wait([&] { return done.count == 0; });
  require_status(link.send(Layout::kBcopy, kDataId, {}, {}, nullptr), wanted, "a message after " + what);
  require_status(link.flush(nullptr), wanted, "a flush after " + what);
}

/// Spends a link on one access that must be refused. A good one goes first, to show that the link works.
void require_refusal(Trial& trial, Arena& good, std::string_view op, Iov local, uint64_t offset,
                     const RemoteKey& key, const char* why, Status wanted = Status::kRemoteAccess) {
  Session& session = trial.session();
  Link& link = loosen_link(trial.station(), trial.peer());
  const std::string what = fmt::format("a {} {}", op, why);
  Completion done;
  good.note_get(64, 64, 8);
  session.post([&] { return access(link, "get", good.local(64, 8), 64, good.key(), &done); });
  trial.await(done);

  if (op == "fadd") local = good.host(0, 8);
  Status posted = Status::kOk;
  session.wait([&] { return (posted = access(link, op, local, offset, key, &done)) != Status::kNoResource; });
  session.wait([&] { return link.flush(nullptr) == Status::kOk || failed(link.endpoint().status()); });
  // Soft-RoCE reports a bad local key as a failed operation of the queue pair.
  if (wanted == Status::kLocalAccess && link.endpoint().status() == Status::kIoError)
    wanted = Status::kIoError;
  require_failure(trial, link, done, wanted, what);
  if (op != "put") require_status(failed(posted) ? posted : done.status, wanted, "the completion of " + what);
}

/// Nothing changed, and the link that is left still works.
void require_unharmed(Trial& trial, Arena& arena) {
  trial.session().flush(trial.peer());
  arena.verify(Arena::blame("the refused operations"));
  carry_on(trial, kAftermath);
}

}  // namespace

void bad_remote_key(Trial& trial) {
  Arena arena(trial, trial.peer(), kPage);
  const Blob stale = to_blob<PackedKey>(RemoteBuffer(trial.peer(), kPage).key());
  trial.catch_up();
  std::optional<RemoteKey> key;
  try {
    key = trial.iface().unpack(stale);
  } catch (const Error&) {
    // A transport that maps the peer's memory finds out here.
  }
  for (const char* op : {"put", "get", "fadd"}) {
    if (key)
      require_refusal(trial, arena, op, arena.local(0, 8), 0, *key, "with the key of an unmapped buffer");
  }
  require_unharmed(trial, arena);
}

void bad_local_key(Trial& trial) {
  Arena arena(trial, trial.peer(), kPage);
  const Region other(trial.iface(), kPage, Access::kLocal);
  Iov local = arena.local(1024, 1024);
  local.lkey = other.iov(0, 1).lkey;
  require_refusal(trial, arena, "put", local, 0, arena.key(), "with another buffer's local key",
                  Status::kLocalAccess);
  require_unharmed(trial, arena);
}

void bad_bounds(Trial& trial) {
  Arena arena(trial, trial.peer(), kPage);
  for (const char* op : {"put", "get"})
    require_refusal(trial, arena, op, arena.local(0, 8), kPage - 7, arena.key(), "one byte past the end");
  require_refusal(trial, arena, "fadd", arena.local(0, 8), kPage, arena.key(), "just past the end");
  require_refusal(trial, arena, "put", arena.local(0, 8), UINT64_MAX, arena.key(),
                  "one byte before the start");
  require_unharmed(trial, arena);
}

void bad_rights(Trial& trial) {
  Arena readable(trial, trial.peer(), kPage, Access::kRead);
  const RemoteBuffer hidden(trial.peer(), kPage, Access::kLocal);
  for (const char* op : {"put", "fadd"})
    require_refusal(trial, readable, op, readable.local(0, 8), 0, readable.key(), "to a read-only buffer");
  require_refusal(trial, readable, "get", readable.local(0, 8), 0, hidden.key(), "from a private buffer");
  require_unharmed(trial, readable);
}

void bad_length(Trial& trial) {
  require_cpu_access(trial.session(), "trying every layout", "");
  constexpr size_t kLongestTried = 32 << 20;
  Link& link = trial.link();
  const Caps& caps = link.caps();
  const auto tried = [&](Transfer transfer, Layout layout) {
    return caps.native(transfer, layout) && caps.limit(transfer, layout) < kLongestTried;
  };
  std::vector<std::pair<Transfer, Layout>> kinds;
  size_t bytes = kPage + caps.max_header;
  for (const Transfer transfer : {Transfer::kPut, Transfer::kGet, Transfer::kAm}) {
    for (const Layout layout : {Layout::kShort, Layout::kShortIov, Layout::kBcopy, Layout::kZcopy}) {
      if (!exists(transfer, layout) || !tried(transfer, layout)) continue;
      kinds.emplace_back(transfer, layout);
      bytes = std::max(bytes, caps.limit(transfer, layout) + 1);
    }
  }
  Arena arena(trial, trial.peer(), bytes);
  Endpoint& endpoint = link.endpoint();
  MessageDesk::expect(trial.peer(), 0);
  trial.station().receipts.sync(trial.peer());
  Completion done;
  for (const auto& [transfer, layout] : kinds) {
    const Iov iov = arena.local(0, caps.limit(transfer, layout) + 1);
    const Status status =
        transfer == Transfer::kPut   ? native::put(endpoint, layout, {&iov, 1}, 0, arena.key(), &done)
        : transfer == Transfer::kGet ? native::get(endpoint, layout, {&iov, 1}, 0, arena.key(), &done)
                                     : native::send(endpoint, layout, kDataId, {}, {&iov, 1}, &done);
    require_status(status, Status::kInvalid,
                   fmt::format("a {} {} one byte over its limit", name(layout), name(transfer)));
  }
  if (caps.native(Transfer::kAm, Layout::kZcopy)) {
    require_status(endpoint.am_zcopy(kDataId, arena.local(0, caps.max_header + 1), {}, &done),
                   Status::kInvalid, "a header one byte over its limit");
  }
  require(done.count == 0, "a refused operation held its completion");
  trial.station().receipts.sync(trial.peer());
  MessageDesk::confirm(trial.peer(), {MessageCount{}});
  require_unharmed(trial, arena);
}

void bad_message_id(Trial& trial) {
  Session& session = trial.session();
  Link& link = loosen_link(trial.station(), trial.peer());
  require_status(link.send(Layout::kBcopy, kUserAmIds, {}, {}, nullptr), Status::kInvalid,
                 "a message with a reserved id");
  require_status(link.endpoint().am_bcopy(kAmIds, {}), Status::kInvalid, "a message with an id out of range");
  session.stage = "the wait for a message with no handler to be noticed";
  session.post([&] { return link.send(Layout::kBcopy, kUserAmIds - 1, {}, {}, nullptr); });
  session.wait([&] { return failed(link.endpoint().status()); });
  require_failure(trial, link, {}, Status::kIoError, "a message with no handler");
  carry_on(trial, kAftermath);
}

void peer_death(Trial& trial) {
  Session& session = trial.session();
  Peer& doomed = trial.peer(1);
  carry_on(trial, kAftermath, 1);
  Arena arena(trial, doomed, kPage);
  Link& link = loosen_link(trial.station(), doomed);
  tell_to_die(doomed);
  session.stage = "the wait for the peer's death to be noticed";
  try {
    session.wait([] { return false; });
  } catch (const Error&) {
    if (!doomed.left()) throw;
  }

  // Shared memory outlives its owner, and ud_verbs cannot tell a dead peer from a busy one. There only the
  // control channel knows, and the message stays undelivered while the other peer's work goes on.
  const TransportInfo& transport = *trial.route().transport;
  const bool connected = transport.needs >= TransportInfo::Needs::kSockets && transport.name != "ud_verbs";
  (void)link.send(Layout::kBcopy, kDataId, {}, {}, nullptr);
  std::array<Completion, 8> gets;
  for (size_t i = 0; connected && i < gets.size(); ++i)
    (void)access(link, "get", arena.local(8 * i, 8), 0, arena.key(), &gets[i]);
  carry_on(trial, trial.pick(2000, kAftermath));
  if (!connected) return;
  session.stage = "the wait for gets from the dead peer to fail";
  for (const Completion& get : gets) {
    const bool outstanding = get.count != 0;
    session.wait([&] { return get.count == 0 && failed(link.endpoint().status()); });
    if (outstanding)
      require_status(get.status, Status::kPeerLost, "the completion of a get from a dead peer");
  }
  require_failure(trial, link, {}, Status::kPeerLost, "a get from a dead peer");
  carry_on(trial, kAftermath);
}

}  // namespace uctool::conformance
