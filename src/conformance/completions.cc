#include <fmt/core.h>

#include "conformance/bodies.h"
#include "conformance/modelled_buffers.h"

namespace uctool::conformance {
namespace {

/// A completion that counts its callbacks.
struct Watched : Completion {
  Watched() {
    on_zero = [](Completion& self) noexcept { ++static_cast<Watched&>(self).fired; };
  }

  /// Records whether a post returned kInProgress, after which the callback must fire once.
  Status note(Status status) {
    promised |= status == Status::kInProgress;
    return status;
  }
  void verify(Fixture& fixture, std::string_view what) const {
    fixture.await(*this);
    if (fired == (promised ? 1 : 0)) return;
    require(false, fmt::format("the completion of {} fired {} times, and not {:d}", what, fired, promised));
  }

  uint32_t fired = 0;
  bool promised = false;
};

/// Posts until the transport runs out, without driving progress. `post` counts what is accepted.
template <class Post>
void exhaust(Fixture& fixture, Post post) {
  constexpr uint64_t kBeyondAnyQueue = 1 << 20;
  for (uint64_t posted = 0; fixture.session().checked(post()) != Status::kNoResource; ++posted)
    require(posted < kBeyondAnyQueue, "the transport never ran out of resources");
  for (int again = 0; again < 3; ++again) (void)fixture.session().checked(post());
}

constexpr int kExhaustions = 3;

/// Puts, gets and atomics with no completion, so that only a flush tells when they end.
class Unwatched {
 public:
  Unwatched(Fixture& fixture, size_t peer)
      : fixture_(fixture),
        connection_(fixture.connection(peer)),
        buffers_(fixture, fixture.peer(peer), kSlots * kSlot) {}

  void post() {
    Session& session = fixture_.session();
    Random& random = fixture_.random();
    const uint64_t used = 1 + random.below(kSlots);
    for (size_t slot = 0; slot < used; ++slot) {
      const size_t at = slot * kSlot;
      const Iov iov = buffers_.local(at, 1 + random.below(kSlot));
      const uint64_t kind = random.below(3);
      if (kind == 0) {
        buffers_.note_put(at, at, iov.length);
        session.post([&] { return connection_.put(Layout::kZcopy, {&iov, 1}, at, buffers_.key(), nullptr); });
      } else if (kind == 1) {
        buffers_.note_get(at, at, iov.length);
        session.post([&] { return connection_.get(Layout::kZcopy, {&iov, 1}, at, buffers_.key(), nullptr); });
      } else {
        const Atomic add{AtomicOp::kAdd, 8, random.next()};
        (void)buffers_.note_atomic(add, at);
        session.post([&] { return connection_.atomic(add, at, buffers_.key(), nullptr, nullptr); });
      }
    }
  }

  /// Before any progress: the gets must have landed, and the puts must be done with their sources.
  void reclaim() {
    buffers_.verify_local(ModelledBuffers::blame("a get that a flush had ended"));
    buffers_.overwrite(0, buffers_.size());
  }
  void verify() { buffers_.verify(ModelledBuffers::blame("an operation that a flush had ended")); }

 private:
  static constexpr size_t kSlots = 24;
  static constexpr size_t kSlot = 16 << 10;

  Fixture& fixture_;
  Connection& connection_;
  ModelledBuffers buffers_;
};

}  // namespace

void interleaved_puts(Fixture& fixture, uint64_t rounds) {
  constexpr size_t kLarge = 64 << 10;
  constexpr size_t kLargeEach = 10;
  constexpr size_t kSmallPerLarge = 1000;
  Session& session = fixture.session();
  ModelledBuffers small(fixture, fixture.peer(0), kLargeEach * kSmallPerLarge * 8);
  ModelledBuffers large(fixture, fixture.peer(1), kLargeEach * kLarge);
  std::vector<Watched> watched;
  watched.reserve(kLargeEach * (kSmallPerLarge + 1));
  const auto put = [&](Connection& connection, ModelledBuffers& buffers, size_t slot, size_t size) {
    const Iov iov = buffers.local(slot * size, size);
    Watched& done = watched.emplace_back();
    buffers.note_put(slot * size, slot * size, size);
    session.post([&] {
      return done.note(connection.put(Layout::kZcopy, {&iov, 1}, slot * size, buffers.key(), &done));
    });
  };
  for (uint64_t round = 0; round < rounds; ++round) {
    watched.clear();
    for (size_t i = 0; i < kLargeEach * kSmallPerLarge; ++i) {
      if (i % kSmallPerLarge == 0) put(fixture.connection(1), large, i / kSmallPerLarge, kLarge);
      put(fixture.connection(0), small, i, 8);
    }
    for (const Watched& done : watched) fixture.await(done);
    for (ModelledBuffers* buffers : {&small, &large}) buffers->overwrite(0, buffers->size());
    for (size_t peer = 0; peer < 2; ++peer) session.flush(fixture.peer(peer));
    small.verify(ModelledBuffers::blame("the 8-byte puts"));
    large.verify(ModelledBuffers::blame("the 64 KiB puts"));
    for (const Watched& done : watched) done.verify(fixture, "a put");
  }
}

void flush(Fixture& fixture, Flush what, bool with_completion) {
  Session& session = fixture.session();
  std::deque<Unwatched> batches;
  for (size_t peer = 0; peer < fixture.peers(); ++peer) batches.emplace_back(fixture, peer);
  const auto attempt = [&](Completion* done) {
    return what == Flush::kWorker ? session.worker().flush(done) : fixture.connection().flush(done);
  };
  for (uint64_t round = 0; round < fixture.pick(40, 8); ++round) {
    for (Unwatched& batch : batches) batch.post();
    Watched done;
    if (with_completion) {
      session.post([&] { return done.note(attempt(&done)); });
      fixture.await(done);
    } else {
      session.wait([&] { return session.checked(attempt(nullptr)) == Status::kOk; });
    }
    for (Unwatched& batch : batches) batch.reclaim();
    for (Unwatched& batch : batches) batch.verify();
    // A worker's flush that had to be repeated may have reached zero on the way.
    if (what == Flush::kEndpoint) done.verify(fixture, "a flush");
    require(!done.promised || done.fired != 0, "the completion of a flush never fired");
  }
}

void exhaust_messages(Fixture& fixture) {
  const uint64_t seed = fixture.random().next();
  AmCounter::expect(fixture.peer(), seed);
  std::vector<std::byte> bytes(
      std::min<size_t>(4000, fixture.connection().caps().limit(Transfer::kAm, Layout::kBcopy)));
  const Iov iov{bytes.data(), bytes.size()};
  MessageCount sent;
  for (int round = 0; round < kExhaustions; ++round) {
    fixture.node().receipts.sync(fixture.peer());
    exhaust(fixture, [&] {
      fill_pattern(iov.data, iov.length, AmCounter::message_pattern(seed, 0, sent.messages));
      const Status status = fixture.connection().send(Layout::kBcopy, kDataId, {}, {&iov, 1}, nullptr);
      if (accepted(status)) sent.add_checked(iov.length);
      return status;
    });
  }
  fixture.node().receipts.sync(fixture.peer());
  AmCounter::confirm(fixture.peer(), {sent});
}

void exhaust_send_queue(Fixture& fixture) {
  ModelledBuffers buffers(fixture, fixture.peer(), 64);
  const Atomic add{AtomicOp::kAdd, 8, 1};
  for (int round = 0; round < kExhaustions; ++round) {
    Completion done;
    std::deque<uint64_t> fetched;
    exhaust(fixture, [&] {
      const uint32_t held = done.count;
      const Status status =
          fixture.connection().atomic(add, 8, buffers.key(), &fetched.emplace_back(), &done);
      if (status != Status::kNoResource) return status;
      require(done.count == held, "an operation that was not accepted held its completion");
      fetched.pop_back();
      return status;
    });
    fixture.await(done);
    std::sort(fetched.begin(), fetched.end());
    for (const uint64_t value : fetched) require_word(value, buffers.note_atomic(add, 8), "a fetched count");
    fixture.session().flush(fixture.peer());
    buffers.verify(ModelledBuffers::blame("the additions that were accepted"));
  }
}

}  // namespace uctool::conformance
