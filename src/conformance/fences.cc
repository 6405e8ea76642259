#include "conformance/bodies.h"
#include "conformance/modelled_buffers.h"

namespace uctool::conformance {
namespace {

constexpr size_t kPairs = 32;
constexpr size_t kSlot = 8 << 10;

/// Pairs of operations on one place with a fence between them. The first is the slower kind, and both go
/// in one batch where they can, which gives the second its best chance to overtake.
class Pairs {
 public:
  Pairs(Fixture& fixture, size_t peer, bool worker_fence = false)
      : fixture_(fixture),
        peer_(fixture.peer(peer)),
        connection_(fixture.connection(peer)),
        worker_fence_(worker_fence),
        buffers_(fixture, peer_, 2 * kPairs * kSlot) {}

  void put_then_put() { transfer_then_put(Transfer::kPut, "a put, a fence and a put"); }
  void get_then_put() { transfer_then_put(Transfer::kGet, "a get, a fence and a put"); }

  void atomic_then_atomic() {
    std::vector<std::array<uint64_t, 2>> fetched(kPairs);  // What was, and what must have been.
    run_round("an atomic, a fence and an atomic", [&](size_t at) {
      Random& random = fixture_.random();
      const auto bytes = static_cast<uint8_t>(4U << random.below(2));
      const Atomic first{random.below(2) == 0 ? AtomicOp::kAdd : AtomicOp::kXor, bytes, random.next() | 1};
      const Atomic second{random.below(2) == 0 ? AtomicOp::kAdd : AtomicOp::kSwap, bytes, random.next()};
      std::array<uint64_t, 2>& values = fetched[at / (2 * kSlot)];
      (void)buffers_.note_atomic(first, at);
      values[1] = buffers_.note_atomic(second, at);
      post_pair([&] { return connection_.atomic(first, at, buffers_.key(), nullptr, nullptr); },
                [&] { return connection_.atomic(second, at, buffers_.key(), values.data(), &done_); });
    });
    for (const auto& [found, expected] : fetched)
      require_word(found, expected, "the value fetched after a fence");
  }

 private:
  /// The put is small, and covers the end of the first operation.
  void transfer_then_put(Transfer transfer, const char* what) {
    run_round(what, [&](size_t at) {
      Random& random = fixture_.random();
      const Iov first = buffers_.local(at, 64 + random.below((kSlot - 64) >> random.below(8)));
      const Iov second = buffers_.local(at + kSlot, 8 + random.below(57));
      const size_t tail = at + first.length - second.length;
      const bool get = transfer == Transfer::kGet;
      get ? buffers_.note_get(at, at, first.length) : buffers_.note_put(at, at, first.length);
      buffers_.note_put(at + kSlot, tail, second.length);
      const auto post_first = get ? &Connection::get : &Connection::put;
      post_pair(
          [&] {
            return (connection_.*post_first)(Layout::kZcopy, {&first, 1}, at, buffers_.key(), &done_);
          },
          [&] {
            return connection_.put(fixture_.on_gpu() ? Layout::kZcopy : Layout::kShort, {&second, 1}, tail,
                                   buffers_.key(), &done_);
          });
    });
  }

  void post_pair(const std::function<Status()>& first, const std::function<Status()>& second) {
    Session& session = fixture_.session();
    Batch batch(connection_.endpoint());
    const auto post = [&](const std::function<Status()>& attempt) {
      if (!accepted(attempt())) batch.pause([&] { session.post(attempt); });
    };
    post(first);
    worker_fence_ ? session.worker().fence() : connection_.fence();
    post(second);
  }

  void run_round(const char* what, const std::function<void(size_t)>& pair) {
    for (size_t i = 0; i < kPairs; ++i) pair(2 * i * kSlot);
    fixture_.await(done_);
    fixture_.session().flush(peer_);
    buffers_.verify([&](size_t& offset) {
      offset %= 2 * kSlot;
      return what;
    });
    buffers_.overwrite(0, buffers_.size());
  }

  Fixture& fixture_;
  Peer& peer_;
  Connection& connection_;
  bool worker_fence_;
  ModelledBuffers buffers_;
  Completion done_;
};

void repeat(Fixture& fixture, Pairs pairs, void (Pairs::*round)()) {
  for (uint64_t i = 0; i < fixture.pick(32, 4); ++i) (pairs.*round)();
}

}  // namespace

void fence_put_put(Fixture& fixture) { repeat(fixture, {fixture, 0}, &Pairs::put_then_put); }
void fence_get_put(Fixture& fixture) { repeat(fixture, {fixture, 0}, &Pairs::get_then_put); }
void fence_atomics(Fixture& fixture) { repeat(fixture, {fixture, 0}, &Pairs::atomic_then_atomic); }

void fence_worker(Fixture& fixture) {
  for (size_t peer = 0; peer < fixture.peers(); ++peer)
    repeat(fixture, {fixture, peer, /*worker_fence=*/true}, &Pairs::get_then_put);
}

}  // namespace uctool::conformance
