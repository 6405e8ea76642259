#include "bench/workloads/ping_pong.h"

#include "bench/timing/ticks.h"
#include "session/rpc/rpc.h"

namespace uctool {

UCTOOL_FIELDS(PingPongSide::Options, op, layout, size, seed, check_first)

namespace {

/// How long a put may stay unanswered before the ends look for where it went.
constexpr Duration kStall = std::chrono::milliseconds(50);

struct StartEcho {
  static constexpr const char* kName = "start_echo";
  using Reply = Blob;
  PingPongSide::Options options;
  Blob inbox;
};
UCTOOL_FIELDS(StartEcho, options, inbox)

/// Sent once ping `sequence` is visible at the far end. The reply means that its echo is visible here.
struct Audit {
  static constexpr const char* kName = "audit";
  using Reply = Done;
  uint64_t sequence = 0;
  bool check = true;
  bool stop = false;
};
UCTOOL_FIELDS(Audit, sequence, check, stop)

void audit(PingPongSide& side, bool check, bool stop) {
  const uint64_t sequence = side.posted() - 1;
  side.peer().session().flush(side.peer());
  call(side.peer(), Audit{sequence, check, stop});
  if (check) side.audit(sequence);
}

/// The initiator's loop.
///
/// With --verify during, every ping is checked if that adds next to nothing to a round trip. Else the timed
/// pings go unchecked, and checked ones that are not timed are mixed in at random.
class PingPongLoop {
 public:
  PingPongLoop(const JobContext& context, const OpSpec& spec, PingPongSide& side, Verify verify)
      : session_(context.session()),
        meter_(context.node.meter),
        side_(side),
        verify_(verify),
        puts_(spec.op.writes_bytes()),
        random_(side.options().seed) {
    // A NIC moves the next put while the CPU checks the last. Other checks are a part of the round trip.
    const Connection& connection = *context.peer.connections[0];
    const bool hidden = puts_ && spec.one_sided(connection) && !connection.caps().mapped &&
                        connection.direct(Transfer::kPut, spec.layout, spec.size);
    checks_per_round_trip_ = hidden ? 4 : 50;
  }

  /// Each sample runs from one post to the next, so the clock is read while a ping is in flight.
  PassResult run(Meter::Kind kind, RunLimit limit, Histogram& latency) {
    const bool warm_up = kind == Meter::kWarmUp;
    PassResult result;
    if (limit.count == 0) return result;
    meter_.begin(kind, limit, 1);
    const Time start = last_check_ = Clock::now();
    Exchange next = choose(warm_up);
    bool previous_timed = false;
    uint64_t previous = ticks();
    for (bool first = true;
         result.ops < limit.count && (result.ops == 0 || !limit.over(start, session_.now())); first = false) {
      const Exchange exchange = next;
      session_.post([&] { return side_.post(exchange.checked); });
      if (!first) {
        const uint64_t now = ticks();
        if (previous_timed) record(latency, now - previous);
        previous = now;
      }
      meter_.add(std::exchange(previous_timed, exchange.timed) ? 1 : 0, 0,
                 session_.now());  // It has had its echo.
      result.ops += exchange.timed ? 1U : 0U;
      result.checked += exchange.timed && exchange.checked ? 1U : 0U;
      next = choose(warm_up);
      await_echo(exchange);
    }
    if (previous_timed) record(latency, ticks() - previous);
    meter_.raise_to(result.ops + 1, 0, Clock::now());  // The wait for the last echo is a gap too.
    meter_.end();
    return result;
  }

 private:
  struct Exchange {
    bool checked;
    bool timed;
  };

  void record(Histogram& latency, uint64_t round_trip) {
    latency.record(round_trip);
    ++samples_;
    sampled_ticks_ += round_trip;
  }

  Exchange choose(bool warm_up) {
    constexpr uint64_t kOneIn = 32;
    constexpr Duration kLongestUnchecked = std::chrono::milliseconds(50);
    if (verify_ != Verify::kDuring) return {verify_ == Verify::kAll, true};
    if (recovering_ != 0) {
      --recovering_;
      last_check_ = session_.now();
      return {false, false};
    }
    const bool cheap = side_.options().size <= 64 ||
                       side_.check_ticks() * checks_per_round_trip_ * samples_ <= sampled_ticks_;
    if (cheap || warm_up) return {true, true};
    if (random_.below(kOneIn) != 0 && session_.now() - last_check_ < kLongestUnchecked) return {false, true};
    // A check delays the next ping, and leaves the inbox in the wrong cache for the one after.
    recovering_ = 2;
    return {true, false};
  }

  void await_echo(const Exchange& exchange) {
    const auto wait = [&](auto done) {
      while (true) {
        session_.wait([&] { return done() || (puts_ && session_.idle_for() > kStall); });
        if (done()) return;
        audit(side_, /*check=*/true, /*stop=*/false);
      }
    };
    wait([&] { return side_.verify(); });
    wait([&] { return side_.receive() == side_.posted(); });
    if (side_.last_was_to_check() != exchange.checked) throw side_.wrong_marker();
    if (side_.options().check_first) wait([&] { return side_.verify(); });
  }

  Session& session_;
  Meter& meter_;
  PingPongSide& side_;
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

Echo::Echo(Peer& peer, const PingPongSide::Options& options)
    : side(peer, options, /*initiates=*/false), session_(peer.session()) {
  session_.add_task(*this);
  session_.set_quiet(true);
}

Echo::~Echo() {
  session_.set_quiet(false);
  session_.remove_task(*this);
}

unsigned Echo::step() noexcept {
  // The last ping is checked before the next is looked for.
  if (side.arrived() == side.posted() && !side.verify()) return 0;
  if (side.receive() == side.posted() || (side.options().check_first && !side.verify())) return 0;
  return accepted(side.post(side.last_was_to_check())) ? 1 : 0;
}

PassResult ping_pong(const JobContext& context, const OpSpec& spec, const PassPlan& plan) {
  const PingPongSide::Options options{std::string(spec.op.name), spec.layout, spec.size,
                                      derive(context.job.seed, 3), plan.verify == Verify::kAll};
  PingPongSide side(context.peer, options, /*initiates=*/true);
  side.aim(call(context.peer, StartEcho{options, side.inbox_key()}));
  PingPongLoop loop(context, spec, side, plan.verify);
  Histogram discarded;
  if (plan.timed) loop.run(Meter::kWarmUp, warm_up_limit(context.job, plan.limit), discarded);
  const PassResult result = loop.run(plan.timed ? Meter::kLatency : Meter::kCheck, plan.limit, *plan.latency);
  audit(side, plan.verify != Verify::kOff, /*stop=*/true);
  return result;
}

void serve_echo(Node& node) {
  serve<StartEcho>(node.session, [&node](Peer& peer, const StartEcho& request) {
    if (node.echo) throw Error(Fault::kBroke, "an echo is already running");
    node.echo = std::make_shared<Echo>(peer, request.options);
    node.echo->side.aim(request.inbox);
    return node.echo->side.inbox_key();
  });
  serve<Audit>(node.session, [&node](Peer& peer, const Audit& request) {
    const std::shared_ptr<Echo> echo = request.stop ? std::move(node.echo) : node.echo;
    if (!echo) throw Error(Fault::kBroke, "no echo is running");
    if (request.check) echo->side.audit(request.sequence);
    node.session.wait([&] { return echo->side.posted() > request.sequence; });
    node.session.flush(peer);
  });
}

}  // namespace uctool
