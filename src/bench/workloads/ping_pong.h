#pragma once

#include "bench/workloads/pass.h"
#include "bench/workloads/ping_pong_side.h"

namespace uctool {

/// run_pass() for a put or a message that bounces off the far end. It records each round trip.
PassResult ping_pong(const JobContext& context, const OpSpec& spec, const PassPlan& plan);

/// Lets peers play ping_pong() against the station.
void serve_echo(Node& node);

/// The far end's player, which returns every ball.
class Echo final : public Task {
 public:
  Echo(Peer& peer, const PingPongSide::Options& options);
  ~Echo();

  unsigned step() noexcept override;

  PingPongSide side;

 private:
  Session& session_;
};

}  // namespace uctool
