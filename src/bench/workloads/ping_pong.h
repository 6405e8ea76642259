#pragma once

#include "bench/workloads/pass.h"
#include "bench/workloads/ping_pong_side.h"

namespace uctool {

/// run_pass() for a put or a message that the far end echoes. It records each round trip.
PassResult ping_pong(const JobContext& context, const OpSpec& spec, const PassPlan& plan);

/// Lets peers run ping_pong() against this node.
void serve_echo(Node& node);

/// The far end of a ping-pong: it answers each ping as it arrives.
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
