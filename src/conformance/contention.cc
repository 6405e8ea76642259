#include "conformance/contention.h"

#include "conformance/fixture.h"

namespace uctool::conformance {
namespace {

using enum AtomicOp;

enum Word : size_t { kSum, kCount, kParity, kFlags, kToken, kTicket };

class ContendingPeer {
 public:
  ContendingPeer(Peer& owner, const Contender& contender)
      : session_(owner.session()),
        connection_(*owner.connections[0]),
        key_(session_.iface().unpack(contender.key)),
        bytes_(contender.bytes),
        flag_(uint64_t{1} << contender.index),
        random_(derive(contender.seed, contender.index)) {}

  void run_round() {
    const uint64_t value = random_.next() & Atomic{kAdd, bytes_}.mask();
    post(kSum, kAdd, value);
    done_.added += value;
    done_.counts_seen += scramble(fetch(kCount, kAdd, 1));
    post(kParity, kXor, value);
    (void)fetch(kParity, kXor, value / 3);
    done_.xored ^= value ^ (value / 3);
    done_.swap_balance += scramble(value) - scramble(fetch(kToken, kSwap, value));
    toggle_flag();

    const uint64_t seen = fetch(kTicket, kCswap, guess_ + 1, guess_);
    done_.cswap_wins += seen == guess_ ? 1U : 0U;
    guess_ = seen == guess_ ? seen + 1 : seen;
    ++done_.rounds;
  }

  const Contribution& done() const { return done_; }

 private:
  /// No other peer touches this one's bit, so it is always as this one left it.
  void toggle_flag() {
    const char* lost = "another peer's atomic undid an update of this peer's bit";
    post(kFlags, kOr, flag_);
    connection_.fence();
    require((fetch(kFlags, kAnd, ~flag_) & flag_) != 0, lost);
    require((fetch(kFlags, kOr, flag_) & flag_) == 0, lost);
    post(kFlags, kAnd, ~flag_);
    connection_.fence();
    require((fetch(kFlags, kOr, 0) & flag_) == 0, lost);
  }

  void post(Word word, AtomicOp op, uint64_t operand) {
    session_.post([&] {
      return connection_.atomic({op, bytes_, operand}, word * bytes_, key_, nullptr, nullptr);
    });
  }

  uint64_t fetch(Word word, AtomicOp op, uint64_t operand, uint64_t compare = 0) {
    session_.post([&] {
      return connection_.atomic({op, bytes_, operand, compare}, word * bytes_, key_, &fetched_, &reply_);
    });
    session_.wait([&] { return reply_.count == 0; });
    (void)session_.checked(reply_.status);
    return fetched_;
  }

  Session& session_;
  Connection& connection_;
  RemoteKey key_;
  uint8_t bytes_;
  uint64_t flag_;
  Random random_;
  uint64_t guess_ = 0;
  uint64_t fetched_ = 0;
  Completion reply_;
  Contribution done_;
};

}  // namespace

Contribution contend(Peer& owner, const Contender& contender) {
  if (owner.connections.empty() || contender.index >= 32 || !Atomic{kAdd, contender.bytes}.fits(0))
    throw Error(Fault::kBroke, "the request to contend is malformed");
  Session& session = owner.session();
  ContendingPeer peer_side(owner, contender);
  owner.rendezvous();
  const Time start = Clock::now();
  while (peer_side.done().rounds < contender.min_rounds || session.now() - start < contender.min_time) {
    peer_side.run_round();
    session.progress(/*progressed=*/true);
  }
  session.flush(owner);
  return peer_side.done();
}

void verify_contention(const std::byte* words, uint8_t bytes, std::span<const Contribution> contributions) {
  Contribution all;
  for (const Contribution& one : contributions) {
    all.rounds += one.rounds;
    all.added += one.added;
    all.xored ^= one.xored;
    all.counts_seen += one.counts_seen;
    all.swap_balance += one.swap_balance;
    all.cswap_wins += one.cswap_wins;
  }
  const auto word = [&](size_t index) -> uint64_t {
    return bytes == 4 ? load<uint32_t>(words + 4 * index) : load<uint64_t>(words + 8 * index);
  };
  require_word(word(kSum), all.added & Atomic{kAdd, bytes}.mask(), "the sum of every peer's adds");
  require_word(word(kCount), all.rounds, "the count of every peer's increments");
  require_word(word(kParity), all.xored, "the result of every peer's xors");
  require_word(word(kFlags), 0, "the result of every peer's ands and ors");
  require_word(word(kTicket), all.cswap_wins, "the count of every peer's successful cswaps");
  for (size_t index = kTicket + 1; index < kContendedBytes / bytes; ++index)
    require_word(word(index), 0, "a word beside the contended ones");
  uint64_t every_count = 0;
  for (uint64_t count = 0; count < all.rounds; ++count) every_count += scramble(count);
  require(all.counts_seen == every_count, "the peers' increments did not fetch each count exactly once");
  require(all.swap_balance == scramble(word(kToken)) - scramble(0),
          "the peers' swaps did not fetch each value exactly once");
}

}  // namespace uctool::conformance
