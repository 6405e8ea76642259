// Plants the fault that UCTOOL_FAULT names, at both ends of a local run. The linker sends uctool's calls of
// the functions below here. KEY=VALUE as a fault overrides that setting behind the scenario's back. The
// faults that touch buffers assume a transport that copies during the call, such as shm.

#include <cstdlib>
#include <functional>
#include <optional>
#include <sstream>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "bench/verify/am_counter.h"
#include "transport/loops/stream.h"
#include "transport/protocol/connection.h"
#include "transport/registry.h"

// clang-format off
#define PUT_SYMBOL "_ZN6uctool10Connection3putENS_6LayoutESt4spanIKNS_3IovELm18446744073709551615EEmRKNS_9RemoteKeyEPNS_10CompletionE"
#define GET_SYMBOL "_ZN6uctool10Connection3getENS_6LayoutESt4spanIKNS_3IovELm18446744073709551615EEmRKNS_9RemoteKeyEPNS_10CompletionE"
#define SEND_SYMBOL "_ZN6uctool10Connection4sendENS_6LayoutEhNS_3IovESt4spanIKS2_Lm18446744073709551615EEPNS_10CompletionE"
#define ATOMIC_SYMBOL "_ZN6uctool10Connection6atomicERKNS_6AtomicEmRKNS_9RemoteKeyEPmPNS_10CompletionE"
#define FLUSH_SYMBOL "_ZN6uctool10Connection5flushEPNS_10CompletionE"
#define OPEN_SYMBOL "_ZN6uctool10open_ifaceERKNS_11IfaceConfigE"
#define LOOP_SYMBOL "_ZN6uctool14find_post_loopERKNS_10ConnectionEPFPDoFjRNS_6StreamEjERKNS_2OpENS_6LayoutEmES9_SA_m"
// clang-format on

namespace uctool {

using TransferCall = Status(Connection*, Layout, IovList, uint64_t, const RemoteKey&, Completion*);
using SendCall = Status(Connection*, Layout, AmId, Iov, IovList, Completion*);
using AtomicCall = Status(Connection*, const Atomic&, uint64_t, const RemoteKey&, uint64_t*, Completion*);
using FlushCall = Status(Connection*, Completion*);
using OpenCall = std::unique_ptr<Iface>(const IfaceConfig&);

TransferCall real_put asm("__real_" PUT_SYMBOL), faulty_put asm("__wrap_" PUT_SYMBOL);
TransferCall real_get asm("__real_" GET_SYMBOL), faulty_get asm("__wrap_" GET_SYMBOL);
SendCall real_send asm("__real_" SEND_SYMBOL), faulty_send asm("__wrap_" SEND_SYMBOL);
AtomicCall real_atomic asm("__real_" ATOMIC_SYMBOL), faulty_atomic asm("__wrap_" ATOMIC_SYMBOL);
FlushCall real_flush asm("__real_" FLUSH_SYMBOL), faulty_flush asm("__wrap_" FLUSH_SYMBOL);
OpenCall real_open asm("__real_" OPEN_SYMBOL), faulty_open asm("__wrap_" OPEN_SYMBOL);
using LoopCall = PostLoop(const Connection&, LoopSelector, const Op&, Layout, uint64_t);
LoopCall real_loop asm("__real_" LOOP_SYMBOL), faulty_loop asm("__wrap_" LOOP_SYMBOL);

namespace {

/// Starts afresh with each interface, and so with each scenario.
struct State {
  uint64_t eligible = 0;
  std::function<Status()> held;
  std::optional<RemoteKey> first_key;
} state;

std::string_view fault() {
  static const char* const name = std::getenv("UCTOOL_FAULT");
  return name != nullptr ? name : "";
}

/// Hits one operation of a scenario: the fifth that it could.
bool once(std::string_view name) { return fault() == name && ++state.eligible == 5; }

void flip_last_byte(IovList iov) {
  if (!iov.empty() && iov.back().length != 0) iov.back().data[iov.back().length - 1] ^= std::byte{0x10};
}

/// Flips a bit of the source for as long as the post takes.
Status post_flipped(bool hit, IovList iov, const std::function<Status()>& post) {
  if (hit) flip_last_byte(iov);
  const Status status = post();
  if (hit) flip_last_byte(iov);
  return status;
}

void release_held() {
  if (state.held) (void)std::exchange(state.held, nullptr)();
}

/// Posts an operation now, or says that it is done and holds it back.
Status schedule(std::function<Status()> post) {
  if (fault() == "ignored-fence" && state.held) {
    const Status status = post();
    release_held();
    return status;
  }
  if (fault() != "ignored-fence" && fault() != "early-completion" && fault() != "early-flush") return post();
  release_held();
  state.held = std::move(post);
  return Status::kOk;
}

/// A known delay: 100 us for an operation, but 2 ms for one in 49.
void dawdle() {
  if (fault() != "delay") return;
  const Time end = Clock::now() + std::chrono::microseconds(++state.eligible % 49 == 0 ? 2000 : 100);
  while (Clock::now() < end) {
  }
}

const RemoteKey& key_for(const RemoteKey& key) {
  if (fault() != "stale-key") return key;
  if (!state.first_key) state.first_key = key;
  return *state.first_key;
}

Status schedule(TransferCall* call, Connection* connection, Layout layout, IovList iov, uint64_t offset,
                const RemoteKey& key, Completion* done) {
  dawdle();
  return schedule([=, &used = key_for(key), entries = std::vector(iov.begin(), iov.end())] {
    return call(connection, layout, entries, offset, used, done);
  });
}

/// "spell FROM UNTIL EVERY": in those milliseconds of the process, one transfer in EVERY has a bit flipped.
struct Spell {
  Time start = Clock::now();
  int from = 0;
  int until = 0;
  uint32_t every = 0;
  uint32_t until_hit = 0;
  uint32_t laps = 0;
  PostLoop real = nullptr;
  bool get = false;
} spell;

uint32_t post_with_spell(Stream& stream, uint32_t count) noexcept {
  const auto age = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - spell.start).count();
  if (age < spell.from || age >= spell.until) return spell.real(stream, count);
  for (uint32_t posted = 0; posted != count;) {
    const bool hit = spell.until_hit == 0;
    const uint32_t wanted = hit ? 1 : std::min(count - posted, spell.until_hit);
    const Iov slot{stream.local.data + stream.slot * stream.stride, stream.local.length};
    if (hit && !spell.get) flip_last_byte({&slot, 1});
    const uint32_t done = spell.real(stream, wanted);
    if (hit) flip_last_byte({&slot, 1});
    posted += done;
    if (done != wanted) return posted;
    spell.until_hit = hit ? spell.every - 1 : spell.until_hit - done;
  }
  return count;
}

/// Claims the fifth lap of the slots, and moves on as the real loop would, without posting it.
uint32_t post_but_skip_a_lap(Stream& stream, uint32_t count) noexcept {
  count = std::min(count, stream.slots - stream.slot);
  const bool skipped = spell.laps == 4;
  const uint32_t posted = skipped ? count : spell.real(stream, count);
  if (skipped) stream.slot = (stream.slot + count) % stream.slots;
  if (skipped && stream.slot == 0) stream.bias += stream.bias_step;
  if (posted != 0 && stream.slot == 0) ++spell.laps;
  return posted;
}

}  // namespace

Status faulty_put(Connection* connection, Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
                  Completion* done) {
  const size_t length = total_length(iov);
  if (fault() == "no-access-check" && !within(offset, length, key.write_length)) return Status::kOk;
  if (fault() == "lost-put") return Status::kOk;
  if (once("lost-completion")) return hold(done);
  if (once("extra-completion") && hold(done) == Status::kInProgress) release(done, Status::kOk);
  if (once("overrun")) {
    const Iov extra = source_iov("\x55\xaa", 2);
    (void)real_put(connection, layout, {&extra, 1}, offset + length, key, nullptr);
  }
  return post_flipped(length > 8 && once("flip-put"), iov,
                      [&] { return schedule(real_put, connection, layout, iov, offset, key, done); });
}

Status faulty_get(Connection* connection, Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
                  Completion* done) {
  // Of all the gets in its scenario, only those from the dead peer have this shape.
  if (fault() == "lost-failure" && offset == 0 && total_length(iov) == 8) return hold(done);
  const Status status = schedule(real_get, connection, layout, iov, offset, key, done);
  if (total_length(iov) > 8 && once("flip-get")) flip_last_byte(iov);
  return status;
}

Status faulty_send(Connection* connection, Layout layout, AmId id, Iov header, IovList iov,
                   Completion* done) {
  if (fault() == "no-id-check") id %= kUserAmIds;
  const auto post = [&] { return real_send(connection, layout, id, header, iov, done); };
  if (id != kDataId) return post();
  if (once("lost-message")) return Status::kOk;
  if (once("refused-yet-sent") && accepted(post())) return Status::kNoResource;
  return post_flipped(total_length(iov) > 8 && once("flip-message"), iov, post);
}

Status faulty_atomic(Connection* connection, const Atomic& wanted, uint64_t offset, const RemoteKey& key,
                     uint64_t* result, Completion* done) {
  Atomic atomic = wanted;
  if (fault() == "wrong-operand") atomic.operand ^= 0x100;
  if (fault() == "no-alignment-check") offset -= offset % atomic.bytes;
  if (result == nullptr && atomic.op == AtomicOp::kAdd && once("lost-add")) return Status::kOk;
  const Status status =
      schedule([=, &key] { return real_atomic(connection, atomic, offset, key, result, done); });
  if (result != nullptr && once("wrong-fetch")) *result ^= 0x100;
  return accepted(status) && once("refused-yet-sent") ? Status::kNoResource : status;
}

Status faulty_flush(Connection* connection, Completion* done) {
  if (fault() != "early-flush") release_held();
  if (done != nullptr && once("lost-flush")) return hold(done);
  return real_flush(connection, done);
}

std::unique_ptr<Iface> faulty_open(const IfaceConfig& wanted) {
  state = {};
  IfaceConfig config = wanted;
  if (fault().find('=') != std::string_view::npos) assign(config.settings, fault());
  std::unique_ptr<Iface> iface = real_open(config);
  // The transport now takes one byte more than it says.
  if (fault() == "no-length-check") --const_cast<Caps&>(iface->caps()).limit(Transfer::kAm, Layout::kBcopy);
  return iface;
}

PostLoop faulty_loop(const Connection& connection, LoopSelector native, const Op& op, Layout layout,
                     uint64_t size) {
  if (fault() == "skipped-lap") {
    spell.real = real_loop(connection, native, op, layout, size);
    return post_but_skip_a_lap;
  }
  // The faults of a Connection need a loop that goes through it. The others keep the transport's own.
  if (fault().empty()) return real_loop(connection, native, op, layout, size);
  if (!fault().starts_with("spell ")) return select_connection_loop(op, layout, size);
  std::istringstream(std::string(fault().substr(6))) >> spell.from >> spell.until >> spell.every;
  spell.real = real_loop(connection, native, op, layout, size);
  spell.get = op.is(Transfer::kGet);
  return post_with_spell;
}

}  // namespace uctool
