#pragma once

#include "transport/verbs/ud/channel.h"
#include "transport/verbs/ud/datagram_queue.h"

namespace uctool::ud {

class UdEndpoint;

/// One UD QP, shared by all endpoints.
class UdIface final : public DeviceIface {
 public:
  explicit UdIface(const IfaceConfig& config);

  std::unique_ptr<Endpoint> create_endpoint() override;
  Counters counters() const override;

 private:
  friend class UdEndpoint;

  unsigned poll() noexcept override;
  unsigned on_datagram(const ibv_wc& entry) noexcept;
  void run_timers() noexcept;
  unsigned serve_awake() noexcept;

  uint32_t window_;
  Clock::duration timeout_;
  DatagramQueue queue_;
  std::vector<UdEndpoint*> awake_;  ///< Endpoints that have something to send or to finish.
  uint32_t polls_ = 0;
  Clock::time_point next_tick_;

  uint64_t received_ = 0;
  uint64_t datagrams_ = 0;
  uint64_t retransmissions_ = 0;
  uint64_t duplicates_ = 0;
};

}  // namespace uctool::ud
