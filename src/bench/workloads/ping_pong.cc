#include "bench/workloads/ping_pong.h"

#include "bench/ticks.h"
#include "session/rpc.h"

namespace uctool {

UCTOOL_FIELDS(Player::Rules, op, layout, size, seed, check_first)

namespace {

/// How long a put may stay unanswered before the ends look for where it went.
constexpr Duration kStall = std::chrono::milliseconds(50);

struct StartEcho {
  static constexpr const char* kName = "start_echo";
  using Reply = Blob;
  Player::Rules rules;
  Blob inbox;
};
UCTOOL_FIELDS(StartEcho, rules, inbox)

/// Sent once a ball is visible at the far end. The reply means that its echo is visible here.
struct Audit {
  static constexpr const char* kName = "audit";
  using Reply = Done;
  uint64_t ball = 0;
  bool check = true;
  bool stop = false;
};
UCTOOL_FIELDS(Audit, ball, check, stop)

void audit(Player& player, bool check, bool stop) {
  const uint64_t ball = player.hits() - 1;
  player.peer().session().flush(player.peer());
  call(player.peer(), Audit{ball, check, stop});
  if (check) player.audit(ball);
}

/// The serving side's loop.
///
/// With --verify during, every ball is checked if that adds next to nothing to a round trip. Else the timed
/// balls go unchecked, and among them, at random, go checked ones that are no samples.
class Rally {
 public:
  Rally(const Bench& bench, const Shape& shape, Player& player, Verify verify)
      : session_(bench.session()),
        meter_(bench.station.meter),
        player_(player),
        verify_(verify),
        puts_(shape.op.is(Transfer::kPut)),
        random_(player.rules().seed) {
    // A NIC moves the next put while the CPU checks the last. Other checks are a part of the round trip.
    const Link& link = *bench.peer.links[0];
    const bool hidden = puts_ && shape.one_sided(link) && !link.caps().mapped &&
                        link.direct(Transfer::kPut, shape.layout, shape.size);
    checks_per_round_trip_ = hidden ? 4 : 50;
  }

  /// Each sample runs from one post to the next, so the clock is read while a ball is in the air.
  PassResult run(Meter::Kind kind, Length length, Histogram& latency) {
    const bool warm_up = kind == Meter::kWarmUp;
    PassResult result;
    if (length.count == 0) return result;
    meter_.begin(kind, length, 1);
    const Time start = last_check_ = Clock::now();
    Ball next = choose(warm_up);
    bool previous_timed = false;
    uint64_t previous = ticks();
    for (bool first = true;
         result.ops < length.count && (result.ops == 0 || !length.over(start, session_.now()));
         first = false) {
      const Ball ball = next;
      session_.post([&] { return player_.hit(ball.checked); });
      if (!first) {
        const uint64_t now = ticks();
        if (previous_timed) record(latency, now - previous);
        previous = now;
      }
      previous_timed = ball.timed;
      result.ops += ball.timed ? 1U : 0U;
      result.checked += ball.timed && ball.checked ? 1U : 0U;
      meter_.add(ball.timed ? 1 : 0, 0, session_.now());
      next = choose(warm_up);
      await_echo(ball);
    }
    if (previous_timed) record(latency, ticks() - previous);
    meter_.raise_to(result.ops + 1, 0, Clock::now());  // The wait for the last echo is a gap too.
    meter_.end();
    return result;
  }

 private:
  struct Ball {
    bool checked;
    bool timed;
  };

  void record(Histogram& latency, uint64_t round_trip) {
    latency.record(round_trip);
    ++samples_;
    sampled_ticks_ += round_trip;
  }

  Ball choose(bool warm_up) {
    constexpr uint64_t kOneIn = 32;
    constexpr Duration kLongestUnchecked = std::chrono::milliseconds(50);
    if (verify_ != Verify::kDuring) return {verify_ == Verify::kAll, true};
    if (recovering_ != 0) {
      --recovering_;
      last_check_ = session_.now();
      return {false, false};
    }
    const bool cheap = player_.rules().size <= 64 ||
                       player_.check_ticks() * checks_per_round_trip_ * samples_ <= sampled_ticks_;
    if (cheap || warm_up) return {true, true};
    if (random_.below(kOneIn) != 0 && session_.now() - last_check_ < kLongestUnchecked) return {false, true};
    recovering_ =
        2;  // The check delays the next ball, and leaves the inbox in the wrong cache for the one after.
    return {true, false};
  }

  void await_echo(const Ball& ball) {
    const auto wait = [&](auto done) {
      while (true) {
        session_.wait([&] { return done() || (puts_ && session_.idle_for() > kStall); });
        if (done()) return;
        audit(player_, /*check=*/true, /*stop=*/false);
      }
    };
    wait([&] { return player_.verify(); });
    wait([&] { return player_.receive() == player_.hits(); });
    if (player_.last_was_to_check() != ball.checked) throw player_.wrong_marker();
    if (player_.rules().check_first) wait([&] { return player_.verify(); });
  }

  Session& session_;
  Meter& meter_;
  Player& player_;
  Verify verify_;
  bool puts_;
  Random random_;
  uint64_t checks_per_round_trip_;  ///< A check is cheap if this many fit in a round trip.
  uint64_t samples_ = 0;
  uint64_t sampled_ticks_ = 0;
  unsigned recovering_ = 0;
  Time last_check_;
};

}  // namespace

Echo::Echo(Peer& peer, const Player::Rules& rules)
    : player(peer, rules, /*serves=*/false), session_(peer.session()) {
  session_.add_task(*this);
  session_.set_quiet(true);
}

Echo::~Echo() {
  session_.set_quiet(false);
  session_.remove_task(*this);
}

unsigned Echo::step() noexcept {
  // The last ball is checked before the next is looked for.
  if (player.arrived() == player.hits() && !player.verify()) return 0;
  if (player.receive() == player.hits() || (player.rules().check_first && !player.verify())) return 0;
  return accepted(player.hit(player.last_was_to_check())) ? 1 : 0;
}

PassResult ping_pong(const Bench& bench, const Shape& shape, const PassPlan& plan) {
  const Player::Rules rules{std::string(shape.op.name), shape.layout, shape.size, derive(bench.job.seed, 3),
                            plan.verify == Verify::kAll};
  Player player(bench.peer, rules, /*serves=*/true);
  player.aim(call(bench.peer, StartEcho{rules, player.inbox_key()}));
  Rally rally(bench, shape, player, plan.verify);
  Histogram discarded;
  if (plan.timed) rally.run(Meter::kWarmUp, warm_up_length(bench.job, plan.length), discarded);
  const PassResult result =
      rally.run(plan.timed ? Meter::kLatency : Meter::kCheck, plan.length, *plan.latency);
  audit(player, plan.verify != Verify::kOff, /*stop=*/true);
  return result;
}

void serve_echo(Station& station) {
  serve<StartEcho>(station.session, [&station](Peer& peer, const StartEcho& request) {
    if (station.echo) throw Error(Fault::kBroke, "an echo is already running");
    station.echo = std::make_shared<Echo>(peer, request.rules);
    station.echo->player.aim(request.inbox);
    return station.echo->player.inbox_key();
  });
  serve<Audit>(station.session, [&station](Peer& peer, const Audit& request) {
    const std::shared_ptr<Echo> echo = request.stop ? std::move(station.echo) : station.echo;
    if (!echo) throw Error(Fault::kBroke, "no echo is running");
    if (request.check) echo->player.audit(request.ball);
    station.session.wait([&] { return echo->player.hits() > request.ball; });
    station.session.flush(peer);
  });
}

}  // namespace uctool
