#include <fmt/core.h>

#include "bench/workloads/op_spec.h"
#include "conformance/bodies.h"
#include "conformance/modelled_buffers.h"
#include "conformance/requests.h"
#include "transport/protocol/native.h"

namespace uctool::conformance {
namespace {

constexpr uint64_t kAftermath = 200;

/// Posts a put, a get or a fetching add of the bytes of `local`, which for the add must be a host word.
Status access(Connection& connection, std::string_view op, Iov local, uint64_t offset, const RemoteKey& key,
              Completion* done) {
  if (op == "put") return connection.put(Layout::kZcopy, {&local, 1}, offset, key, done);
  if (op == "get") return connection.get(Layout::kZcopy, {&local, 1}, offset, key, done);
  return connection.atomic({AtomicOp::kAdd, 8, 1}, offset, key, reinterpret_cast<uint64_t*>(local.data),
                           done);
}

/// The connection has failed with `wanted`: its completion must end, and later calls must give the failure.
void require_failure(Fixture& fixture, Connection& connection, const Completion& done, Status wanted,
                     const std::string& what) {
  require_status(connection.endpoint().status(), wanted, what);
  fixture.session().wait([&] { return done.count == 0; });
  require_status(connection.send(Layout::kBcopy, kDataId, {}, {}, nullptr), wanted,
                 "a message after " + what);
  require_status(connection.flush(nullptr), wanted, "a flush after " + what);
}

/// Posts one access that must be refused, which breaks its connection. A valid get goes first, to show that
/// the connection worked.
void require_refusal(Fixture& fixture, ModelledBuffers& good, std::string_view op, Iov local, uint64_t offset,
                     const RemoteKey& key, const char* why, Status wanted = Status::kRemoteAccess) {
  Session& session = fixture.session();
  Connection& connection = loosen_connection(fixture.node(), fixture.peer());
  const std::string what = fmt::format("a {} {}", op, why);
  Completion done;
  good.note_get(64, 64, 8);
  session.post([&] { return access(connection, "get", good.local(64, 8), 64, good.key(), &done); });
  fixture.await(done);

  if (op == "fadd") local = good.host(0, 8);
  Status posted = Status::kOk;
  session.wait(
      [&] { return (posted = access(connection, op, local, offset, key, &done)) != Status::kNoResource; });
  session.wait(
      [&] { return connection.flush(nullptr) == Status::kOk || failed(connection.endpoint().status()); });
  // Soft-RoCE reports a bad local key as a failed operation of the queue pair.
  if (wanted == Status::kLocalAccess && connection.endpoint().status() == Status::kIoError)
    wanted = Status::kIoError;
  require_failure(fixture, connection, done, wanted, what);
  if (op != "put") require_status(failed(posted) ? posted : done.status, wanted, "the completion of " + what);
}

/// Requires that no buffer changed, and that the remaining connection still works.
void require_unharmed(Fixture& fixture, ModelledBuffers& buffers) {
  fixture.session().flush(fixture.peer());
  buffers.verify(ModelledBuffers::blame("the refused operations"));
  carry_on(fixture, kAftermath);
}

}  // namespace

void bad_remote_key(Fixture& fixture) {
  ModelledBuffers buffers(fixture, fixture.peer(), kPage);
  const Blob stale = to_blob<PackedKey>(RemoteBuffer(fixture.peer(), kPage).key());
  fixture.catch_up();
  std::optional<RemoteKey> key;
  try {
    key = fixture.iface().unpack(stale);
  } catch (const Error&) {
    // A transport that maps the peer's memory finds out here.
  }
  for (const char* op : {"put", "get", "fadd"}) {
    if (key)
      require_refusal(fixture, buffers, op, buffers.local(0, 8), 0, *key,
                      "with the key of an unmapped buffer");
  }
  require_unharmed(fixture, buffers);
}

void bad_local_key(Fixture& fixture) {
  ModelledBuffers buffers(fixture, fixture.peer(), kPage);
  const Region other(fixture.iface(), kPage, Access::kLocal);
  Iov local = buffers.local(1024, 1024);
  local.lkey = other.iov(0, 1).lkey;
  require_refusal(fixture, buffers, "put", local, 0, buffers.key(), "with another buffer's local key",
                  Status::kLocalAccess);
  require_unharmed(fixture, buffers);
}

void bad_bounds(Fixture& fixture) {
  ModelledBuffers buffers(fixture, fixture.peer(), kPage);
  for (const char* op : {"put", "get"})
    require_refusal(fixture, buffers, op, buffers.local(0, 8), kPage - 7, buffers.key(),
                    "one byte past the end");
  require_refusal(fixture, buffers, "fadd", buffers.local(0, 8), kPage, buffers.key(), "just past the end");
  require_refusal(fixture, buffers, "put", buffers.local(0, 8), UINT64_MAX, buffers.key(),
                  "one byte before the start");
  require_unharmed(fixture, buffers);
}

void bad_rights(Fixture& fixture) {
  ModelledBuffers readable(fixture, fixture.peer(), kPage, Access::kRead);
  const RemoteBuffer hidden(fixture.peer(), kPage, Access::kLocal);
  for (const char* op : {"put", "fadd"})
    require_refusal(fixture, readable, op, readable.local(0, 8), 0, readable.key(), "to a read-only buffer");
  require_refusal(fixture, readable, "get", readable.local(0, 8), 0, hidden.key(), "from a private buffer");
  require_unharmed(fixture, readable);
}

void bad_length(Fixture& fixture) {
  require_cpu_access(fixture.session(), "trying every layout", "");
  constexpr size_t kLongestTried = 32 << 20;
  Connection& connection = fixture.connection();
  const Caps& caps = connection.caps();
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
  ModelledBuffers buffers(fixture, fixture.peer(), bytes);
  Endpoint& endpoint = connection.endpoint();
  AmCounter::expect(fixture.peer(), 0);
  fixture.node().receipts.sync(fixture.peer());
  Completion done;
  for (const auto& [transfer, layout] : kinds) {
    const Iov iov = buffers.local(0, caps.limit(transfer, layout) + 1);
    const Status status =
        transfer == Transfer::kPut   ? native::put(endpoint, layout, {&iov, 1}, 0, buffers.key(), &done)
        : transfer == Transfer::kGet ? native::get(endpoint, layout, {&iov, 1}, 0, buffers.key(), &done)
                                     : native::send(endpoint, layout, kDataId, {}, {&iov, 1}, &done);
    require_status(status, Status::kInvalid,
                   fmt::format("a {} {} one byte over its limit", name(layout), name(transfer)));
  }
  if (caps.native(Transfer::kAm, Layout::kZcopy)) {
    require_status(endpoint.am_zcopy(kDataId, buffers.local(0, caps.max_header + 1), {}, &done),
                   Status::kInvalid, "a header one byte over its limit");
  }
  require(done.count == 0, "a refused operation held its completion");
  fixture.node().receipts.sync(fixture.peer());
  AmCounter::confirm(fixture.peer(), {MessageCount{}});
  require_unharmed(fixture, buffers);
}

void bad_message_id(Fixture& fixture) {
  Session& session = fixture.session();
  Connection& connection = loosen_connection(fixture.node(), fixture.peer());
  require_status(connection.send(Layout::kBcopy, kUserAmIds, {}, {}, nullptr), Status::kInvalid,
                 "a message with a reserved id");
  require_status(connection.endpoint().am_bcopy(kAmIds, {}), Status::kInvalid,
                 "a message with an id out of range");
  session.stage = "the wait for a message with no handler to be noticed";
  session.post([&] { return connection.send(Layout::kBcopy, kUserAmIds - 1, {}, {}, nullptr); });
  session.wait([&] { return failed(connection.endpoint().status()); });
  require_failure(fixture, connection, {}, Status::kIoError, "a message with no handler");
  carry_on(fixture, kAftermath);
}

void peer_death(Fixture& fixture) {
  Session& session = fixture.session();
  Peer& doomed = fixture.peer(1);
  carry_on(fixture, kAftermath, 1);
  ModelledBuffers buffers(fixture, doomed, kPage);
  Connection& connection = loosen_connection(fixture.node(), doomed);
  tell_to_die(doomed);
  session.stage = "the wait for the peer's death to be noticed";
  try {
    session.wait([] { return false; });
  } catch (const Error&) {
    if (!doomed.left()) throw;
  }

  // Shared memory outlives its owner, and ud_verbs cannot tell a dead peer from a busy one. There only the
  // control channel knows, and the message stays undelivered while the other peer's work goes on.
  const TransportInfo& transport = *fixture.route().transport;
  const bool connected = transport.needs == TransportInfo::Needs::kSockets || transport.reliable_qp();
  (void)connection.send(Layout::kBcopy, kDataId, {}, {}, nullptr);
  std::array<Completion, 8> gets;
  for (size_t i = 0; connected && i < gets.size(); ++i)
    (void)access(connection, "get", buffers.local(8 * i, 8), 0, buffers.key(), &gets[i]);
  carry_on(fixture, fixture.pick(2000, kAftermath));
  if (!connected) return;
  session.stage = "the wait for gets from the dead peer to fail";
  for (const Completion& get : gets) {
    const bool outstanding = get.count != 0;
    session.wait([&] { return get.count == 0 && failed(connection.endpoint().status()); });
    if (outstanding)
      require_status(get.status, Status::kPeerLost, "the completion of a get from a dead peer");
  }
  require_failure(fixture, connection, {}, Status::kPeerLost, "a get from a dead peer");
  carry_on(fixture, kAftermath);
}

}  // namespace uctool::conformance
