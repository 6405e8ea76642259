#pragma once

#include "bench/workloads/pass.h"
#include "bench/workloads/player.h"

namespace uctool {

/// run_pass() for a put or a message that bounces off the far end. It records each round trip.
PassResult ping_pong(const Bench& bench, const Shape& shape, const PassPlan& plan);

/// Lets peers play ping_pong() against the station.
void serve_echo(Station& station);

/// The far end's player, which returns every ball.
class Echo final : public Task {
 public:
  Echo(Peer& peer, const Player::Rules& rules);
  ~Echo();

  unsigned step() noexcept override;

  Player player;

 private:
  Session& session_;
};

}  // namespace uctool
