#include <fmt/core.h>

#include "bench/conformance/arena.h"
#include "bench/conformance/bodies.h"

namespace uctool::conformance {
namespace {

/// A completion that counts its callbacks.
struct Watched : Completion {
  Watched() {
    on_zero = [](Completion& self) noexcept { ++static_cast<Watched&>(self).fired; };
  }

  /// Notes whether a call promised a callback.
  Status note(Status status) {
    promised |= status == Status::kInProgress;
    return status;
  }
  void verify(Trial& trial, std::string_view what) const {
    trial.await(*this);
    if (fired == (promised ? 1 : 0)) return;
    require(false, fmt::format("the completion of {} fired {} times, and not {:d}", what, fired, promised));
  }

  uint32_t fired = 0;
  bool promised = false;
};

/// Posts until the transport runs out, without driving progress. `post` counts what is accepted.
template <class Post>
void exhaust(Trial& trial, Post post) {
  constexpr uint64_t kBeyondAnyQueue = 1 << 20;
  for (uint64_t posted = 0; trial.session().checked(post()) != Status::kNoResource; ++posted)
    require(posted < kBeyondAnyQueue, "the transport never ran out of resources");
  for (int again = 0; again < 3; ++again) (void)trial.session().checked(post());
}

constexpr int kExhaustions = 3;

/// Puts, gets and atomics with no completion, so that only a flush tells when they end.
class Unwatched {
 public:
  Unwatched(Trial& trial, size_t peer)
      : trial_(trial), link_(trial.link(peer)), arena_(trial, trial.peer(peer), kSlots * kSlot) {}

  void post() {
    Session& session = trial_.session();
    Random& random = trial_.random();
    const uint64_t used = 1 + random.below(kSlots);
    for (size_t slot = 0; slot < used; ++slot) {
      const size_t at = slot * kSlot;
      const Iov iov = arena_.local(at, 1 + random.below(kSlot));
      const uint64_t kind = random.below(3);
      if (kind == 0) {
        arena_.note_put(at, at, iov.length);
        session.post([&] { return link_.put(Layout::kZcopy, {&iov, 1}, at, arena_.key(), nullptr); });
      } else if (kind == 1) {
        arena_.note_get(at, at, iov.length);
        session.post([&] { return link_.get(Layout::kZcopy, {&iov, 1}, at, arena_.key(), nullptr); });
      } else {
        const Atomic add{AtomicOp::kAdd, 8, random.next()};
        (void)arena_.note_atomic(add, at);
        session.post([&] { return link_.atomic(add, at, arena_.key(), nullptr, nullptr); });
      }
    }
  }

  /// Before any progress: the gets must have landed, and the puts must be done with their sources.
  void reclaim() {
    arena_.verify_local(Arena::blame("a get that a flush had ended"));
    arena_.overwrite(0, arena_.size());
  }
  void verify() { arena_.verify(Arena::blame("an operation that a flush had ended")); }

 private:
  static constexpr size_t kSlots = 24;
  static constexpr size_t kSlot = 16 << 10;

  Trial& trial_;
  Link& link_;
  Arena arena_;
};

}  // namespace

void interleaved_puts(Trial& trial, uint64_t rounds) {
  constexpr size_t kLarge = 64 << 10;
  constexpr size_t kLargeEach = 10;
  constexpr size_t kSmallPerLarge = 1000;
  Session& session = trial.session();
  Arena small(trial, trial.peer(0), kLargeEach * kSmallPerLarge * 8);
  Arena large(trial, trial.peer(1), kLargeEach * kLarge);
  std::vector<Watched> watched;
  watched.reserve(kLargeEach * (kSmallPerLarge + 1));
  const auto put = [&](Link& link, Arena& arena, size_t slot, size_t size) {
    const Iov iov = arena.local(slot * size, size);
    Watched& done = watched.emplace_back();
    arena.note_put(slot * size, slot * size, size);
    session.post([&] {
      return done.note(link.put(Layout::kZcopy, {&iov, 1}, slot * size, arena.key(), &done));
    });
  };
  for (uint64_t round = 0; round < rounds; ++round) {
    watched.clear();
    for (size_t i = 0; i < kLargeEach * kSmallPerLarge; ++i) {
      if (i % kSmallPerLarge == 0) put(trial.link(1), large, i / kSmallPerLarge, kLarge);
      put(trial.link(0), small, i, 8);
    }
    for (const Watched& done : watched) trial.await(done);
    for (Arena* arena : {&small, &large}) arena->overwrite(0, arena->size());
    for (size_t peer = 0; peer < 2; ++peer) session.flush(trial.peer(peer));
    small.verify(Arena::blame("the 8-byte puts"));
    large.verify(Arena::blame("the 64 KiB puts"));
    for (const Watched& done : watched) done.verify(trial, "a put");
  }
}

void flush(Trial& trial, Flush what, bool with_completion) {
  Session& session = trial.session();
  std::deque<Unwatched> lanes;
  for (size_t peer = 0; peer < trial.peers(); ++peer) lanes.emplace_back(trial, peer);
  const auto attempt = [&](Completion* done) {
    return what == Flush::kWorker ? session.worker().flush(done) : trial.link().flush(done);
  };
  for (uint64_t round = 0; round < trial.pick(40, 8); ++round) {
    for (Unwatched& lane : lanes) lane.post();
    Watched done;
    if (with_completion) {
      session.post([&] { return done.note(attempt(&done)); });
      trial.await(done);
    } else {
      session.wait([&] { return session.checked(attempt(nullptr)) == Status::kOk; });
    }
    for (Unwatched& lane : lanes) lane.reclaim();
    for (Unwatched& lane : lanes) lane.verify();
    // A worker's flush that had to be repeated may have reached zero on the way.
    if (what == Flush::kEndpoint) done.verify(trial, "a flush");
    require(!done.promised || done.fired != 0, "the completion of a flush never fired");
  }
}

void exhaust_messages(Trial& trial) {
  const uint64_t seed = trial.random().next();
  MessageDesk::expect(trial.peer(), seed);
  std::vector<std::byte> bytes(
      std::min<size_t>(4000, trial.link().caps().limit(Transfer::kAm, Layout::kBcopy)));
  const Iov iov{bytes.data(), bytes.size()};
  MessageCount sent;
  for (int round = 0; round < kExhaustions; ++round) {
    trial.station().receipts.sync(trial.peer());
    exhaust(trial, [&] {
      fill_pattern(iov.data, iov.length, MessageDesk::message_key(seed, 0, sent.messages));
      const Status status = trial.link().send(Layout::kBcopy, kDataId, {}, {&iov, 1}, nullptr);
      if (accepted(status)) sent.add_checked(iov.length);
      return status;
    });
  }
  trial.station().receipts.sync(trial.peer());
  MessageDesk::confirm(trial.peer(), {sent});
}

void exhaust_send_queue(Trial& trial) {
  Arena arena(trial, trial.peer(), 64);
  const Atomic add{AtomicOp::kAdd, 8, 1};
  for (int round = 0; round < kExhaustions; ++round) {
    Completion done;
    std::deque<uint64_t> fetched;
    exhaust(trial, [&] {
      const uint32_t held = done.count;
      const Status status = trial.link().atomic(add, 8, arena.key(), &fetched.emplace_back(), &done);
      if (status != Status::kNoResource) return status;
      require(done.count == held, "an operation that was not accepted held its completion");
      fetched.pop_back();
      return status;
    });
    trial.await(done);
    std::sort(fetched.begin(), fetched.end());
    for (const uint64_t value : fetched) require_word(value, arena.note_atomic(add, 8), "a fetched count");
    trial.session().flush(trial.peer());
    arena.verify(Arena::blame("the additions that were accepted"));
  }
}

}  // namespace uctool::conformance
