#include <fmt/core.h>

#include "conformance/bodies.h"
#include "conformance/modelled_buffers.h"
#include "conformance/requests.h"

namespace uctool::conformance {
namespace {

/// Values at which a carry, a sign, a half or the byte order shows.
std::vector<uint64_t> edge_values(uint8_t bytes) {
  const uint64_t all = Atomic{AtomicOp::kAdd, bytes}.mask();
  return {0, 1, all, all >> 1, (all >> 1) + 1, all >> (4 * bytes), 0x0102030405060708U & all};
}

void edges_at_width(Fixture& fixture, const Op& op, uint8_t bytes) {
  struct Case {
    Atomic atomic;
    uint64_t old;
    uint64_t fetched;
  };
  std::vector<Case> cases;
  for (const uint64_t old : edge_values(bytes)) {
    for (const uint64_t value : edge_values(bytes)) {
      // At 32 bits the high halves of the operands must be ignored.
      const uint64_t noise = bytes == 4 ? fixture.random().next() << 32 : 0;
      cases.push_back({{op.atomic, bytes, value | noise, old | noise}, old, ~old});
      if (op.atomic == AtomicOp::kCswap)
        cases.push_back({{op.atomic, bytes, ~old, value | noise}, old, ~old});
    }
  }
  // An odd stride has 32-bit words take turns in the halves of a 64-bit one, with guards between.
  const size_t stride = 3 * size_t{bytes};
  const auto describe = [&](const Case& one) {
    return fmt::format("a {}-bit {} of {:#x} on {:#x}", 8 * bytes, op.name,
                       one.atomic.operand & one.atomic.mask(), one.old);
  };
  Session& session = fixture.session();
  Connection& connection = fixture.connection();
  ModelledBuffers buffers(fixture, fixture.peer(), round_up(cases.size() * stride, 8));
  Completion done;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Iov iov = source_iov(&cases[i].old, bytes);
    (void)buffers.note_atomic({AtomicOp::kSwap, bytes, cases[i].old}, i * stride);
    session.post([&] {
      return connection.put(Layout::kBcopy, {&iov, 1}, i * stride, buffers.key(), nullptr);
    });
  }
  session.flush(fixture.peer());
  for (size_t i = 0; i < cases.size(); ++i) {
    Case& one = cases[i];
    (void)buffers.note_atomic(one.atomic, i * stride);
    uint64_t* result = op.fetches() ? &one.fetched : nullptr;
    session.post([&] { return connection.atomic(one.atomic, i * stride, buffers.key(), result, &done); });
  }
  fixture.await(done);
  for (const Case& one : cases) {
    if (op.fetches()) require_word(one.fetched, one.old, "the value fetched by " + describe(one));
  }
  session.flush(fixture.peer());
  buffers.verify([&](size_t& offset) {
    const size_t index = std::min(offset / stride, cases.size() - 1);
    offset -= index * stride;
    return describe(cases[index]);
  });
}

}  // namespace

void atomic_edges(Fixture& fixture, std::string_view op) {
  for (const uint8_t bytes : {uint8_t{4}, uint8_t{8}}) edges_at_width(fixture, find_op(op), bytes);
}

void atomic_contention(Fixture& fixture, uint8_t bytes) {
  const Region words(fixture.iface(), kContendedBytes, Access::kReadWrite);
  Contender contender{
      words.pack(), bytes, 0, fixture.random().next(), fixture.pick(100, 10), std::chrono::milliseconds(100)};
  std::vector<Peer::Ticket> tickets;
  for (; contender.index < fixture.peers(); ++contender.index)
    tickets.push_back(ask_to_contend(fixture.peer(contender.index), contender));
  for (size_t i = 0; i < fixture.peers(); ++i) fixture.peer(i).rendezvous();
  std::vector<Contribution> contributions;
  for (size_t i = 0; i < fixture.peers(); ++i)
    contributions.push_back(await_contribution(fixture.peer(i), tickets[i]));
  words.buffer().refresh(0, words.size());
  verify_contention(words.buffer().host(), bytes, contributions);
}

void atomics_as_advertised(Fixture& fixture) {
  // Each interface tests the masked atomics as it opens, and emulates wrong ones, so no other scenario fails.
  std::array<Counters, 2> counters = fixture.counters();
  for (size_t end = 0; end < 2; ++end) {
    const uint64_t wrong = counters[end]["mlx5.wrong_atomics"];
    require(wrong == 0,
            fmt::format("the device at {} end offers masked atomics, and gets {} kinds of them wrong",
                        end == 0 ? "this" : "the far", wrong));
  }
}

void atomic_misaligned(Fixture& fixture) {
  ModelledBuffers buffers(fixture, fixture.peer(), 64);
  for (const Op& op : all_ops()) {
    for (const uint8_t bytes : {uint8_t{4}, uint8_t{8}}) {
      for (size_t at = 17; !op.transfer && at < 16U + bytes; ++at) {
        const Atomic atomic{op.atomic, bytes, fixture.random().next(), buffers.remote_word(at, bytes)};
        uint64_t fetched = 0;
        Completion done;
        require_status(
            fixture.connection().atomic(atomic, at, buffers.key(), op.fetches() ? &fetched : nullptr, &done),
            Status::kInvalid, fmt::format("a {}-bit {} at offset {}", 8 * bytes, op.name, at));
        require(done.count == 0 && fetched == 0, "a refused atomic touched its completion or its result");
      }
    }
  }
  fixture.session().flush(fixture.peer());
  buffers.verify(ModelledBuffers::blame("the refused atomics"));
  atomic_edges(fixture, "fadd");
}

}  // namespace uctool::conformance
