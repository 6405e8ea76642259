#include <fmt/core.h>

#include "bench/conformance/arena.h"
#include "bench/conformance/bodies.h"
#include "bench/conformance/requests.h"

namespace uctool::conformance {
namespace {

/// Values at which a carry, a sign, a half or the byte order shows.
std::vector<uint64_t> edge_values(uint8_t bytes) {
  const uint64_t all = Atomic{AtomicOp::kAdd, bytes}.mask();
  return {0, 1, all, all >> 1, (all >> 1) + 1, all >> (4 * bytes), 0x0102030405060708U & all};
}

void edges_at_width(Trial& trial, const Op& op, uint8_t bytes) {
  struct Case {
    Atomic atomic;
    uint64_t old;
    uint64_t fetched;
  };
  std::vector<Case> cases;
  for (const uint64_t old : edge_values(bytes)) {
    for (const uint64_t value : edge_values(bytes)) {
      // At 32 bits the high halves of the operands must be ignored.
      const uint64_t noise = bytes == 4 ? trial.random().next() << 32 : 0;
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
  Session& session = trial.session();
  Link& link = trial.link();
  Arena arena(trial, trial.peer(), round_up(cases.size() * stride, 8));
  Completion done;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Iov iov = source_iov(&cases[i].old, bytes);
    (void)arena.note_atomic({AtomicOp::kSwap, bytes, cases[i].old}, i * stride);
    session.post([&] { return link.put(Layout::kBcopy, {&iov, 1}, i * stride, arena.key(), nullptr); });
  }
  session.flush(trial.peer());
  for (size_t i = 0; i < cases.size(); ++i) {
    Case& one = cases[i];
    (void)arena.note_atomic(one.atomic, i * stride);
    uint64_t* result = op.fetches ? &one.fetched : nullptr;
    session.post([&] { return link.atomic(one.atomic, i * stride, arena.key(), result, &done); });
  }
  trial.await(done);
  for (const Case& one : cases) {
    if (op.fetches) require_word(one.fetched, one.old, "the value fetched by " + describe(one));
  }
  session.flush(trial.peer());
  arena.verify([&](size_t& offset) {
    const size_t index = std::min(offset / stride, cases.size() - 1);
    offset -= index * stride;
    return describe(cases[index]);
  });
}

}  // namespace

void atomic_edges(Trial& trial, std::string_view op) {
  for (const uint8_t bytes : {uint8_t{4}, uint8_t{8}}) edges_at_width(trial, find_op(op), bytes);
}

void atomic_contention(Trial& trial, uint8_t bytes) {
  const Region words(trial.iface(), kContendedBytes, Access::kReadWrite);
  Contender contender{
      words.pack(), bytes, 0, trial.random().next(), trial.pick(100, 10), std::chrono::milliseconds(100)};
  std::vector<Peer::Ticket> tickets;
  for (; contender.index < trial.peers(); ++contender.index)
    tickets.push_back(ask_to_contend(trial.peer(contender.index), contender));
  for (size_t i = 0; i < trial.peers(); ++i) trial.peer(i).rendezvous();
  std::vector<Contribution> contributions;
  for (size_t i = 0; i < trial.peers(); ++i)
    contributions.push_back(await_contribution(trial.peer(i), tickets[i]));
  words.buffer().refresh(0, words.size());
  verify_contention(words.buffer().host(), bytes, contributions);
}

void atomics_as_advertised(Trial& trial) {
  // Each interface tried them as it opened, and hides the wrong ones from every other scenario by emulation.
  std::array<Counters, 2> counters = trial.counters();
  for (size_t end = 0; end < 2; ++end) {
    const uint64_t wrong = counters[end]["mlx5.wrong_atomics"];
    require(wrong == 0,
            fmt::format("the device at {} end offers masked atomics, and gets {} kinds of them wrong",
                        end == 0 ? "this" : "the far", wrong));
  }
}

void atomic_misaligned(Trial& trial) {
  Arena arena(trial, trial.peer(), 64);
  for (const Op& op : all_ops()) {
    for (const uint8_t bytes : {uint8_t{4}, uint8_t{8}}) {
      for (size_t at = 17; !op.transfer && at < 16U + bytes; ++at) {
        const Atomic atomic{op.atomic, bytes, trial.random().next(), arena.remote_word(at, bytes)};
        uint64_t fetched = 0;
        Completion done;
        require_status(trial.link().atomic(atomic, at, arena.key(), op.fetches ? &fetched : nullptr, &done),
                       Status::kInvalid, fmt::format("a {}-bit {} at offset {}", 8 * bytes, op.name, at));
        require(done.count == 0 && fetched == 0, "a refused atomic touched its completion or its result");
      }
    }
  }
  trial.session().flush(trial.peer());
  arena.verify(Arena::blame("the refused atomics"));
  atomic_edges(trial, "fadd");
}

}  // namespace uctool::conformance
