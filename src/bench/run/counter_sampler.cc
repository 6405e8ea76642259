#include "bench/run/counter_sampler.h"

#include "session/cpu.h"
#include "session/rpc/rpc.h"

namespace uctool {
namespace {

struct SampleCounters {
  static constexpr const char* kName = "sample_counters";
  using Reply = Done;
  uint64_t number = 0;
  std::string device;
  uint8_t port = 0;
};
UCTOOL_FIELDS(SampleCounters, number, device, port)

struct CountersSampled {
  static constexpr const char* kName = "counters_sampled";
  using Reply = Done;
  uint64_t number = 0;
  Counters counters;
};
UCTOOL_FIELDS(CountersSampled, number, counters)

}  // namespace

CounterSampler::CounterSampler(Session& session) : session_(session) {
  session.on_service.emplace_back([this] { service(); });
  serve<SampleCounters>(session, [this](Peer& peer, const SampleCounters& request) {
    asked_ = request.number;
    if (std::exchange(asker_, &peer) != nullptr || request.port == 0) return;
    reading_ = std::async(std::launch::async, [request] {
      unpin_thread();
      return read_port_counters(request.device, request.port);
    });
  });
  serve<CountersSampled>(session, [this](Peer&, const CountersSampled& answer) {
    const std::lock_guard lock(mutex_);
    latest_[1] = answer.counters;
    answers_ = answer.number;
    answered_.notify_one();
  });
}

void CounterSampler::request(Peer& peer, const std::string& device, uint8_t port) {
  const std::lock_guard lock(mutex_);
  peer_ = &peer;
  port_ = {device, port};
  ++requests_;
  requested_ = true;
}

std::array<Counters, 2> CounterSampler::await(Time deadline) {
  std::unique_lock lock(mutex_);
  answered_.wait_until(lock, deadline, [this] { return answers_ == requests_; });
  return latest_;
}

void CounterSampler::service() {
  if (requested_ && requested_.exchange(false)) {
    const std::lock_guard lock(mutex_);
    latest_[0] = session_.iface().counters();
    peer_->tell(SampleCounters::kName, SampleCounters{requests_, port_.first, port_.second});
  }
  if (asker_ == nullptr ||
      (reading_.valid() && reading_.wait_for(Duration::zero()) != std::future_status::ready))
    return;
  Counters counters = reading_.valid() ? reading_.get() : Counters();
  counters.merge(session_.iface().counters());
  std::exchange(asker_, nullptr)->tell(CountersSampled::kName, CountersSampled{asked_, counters});
}

}  // namespace uctool
