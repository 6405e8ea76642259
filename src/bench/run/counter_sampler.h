#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>

#include "diagnose/counters.h"
#include "session/session.h"

namespace uctool {

/// Reads both ends' counters in the middle of a pass, for another thread. Neither session waits: a port's
/// counters take milliseconds to read, so the far end reads them in a thread. Each end has one, which both
/// asks and answers.
class CounterSampler {
 public:
  explicit CounterSampler(Session& session);

  /// From any thread: asks for the interfaces' counters, and for those of the peer's `port` unless that is 0.
  void request(Peer& peer, const std::string& device, uint8_t port);
  /// The local and the remote counters. An end that misses the deadline gives its previous sample, if any.
  std::array<Counters, 2> await(Time deadline);

 private:
  void service();

  Session& session_;

  std::atomic<bool> requested_ = false;
  std::mutex mutex_;
  std::condition_variable answered_;
  Peer* peer_ = nullptr;
  std::pair<std::string, uint8_t> port_;
  uint64_t requests_ = 0;
  uint64_t answers_ = 0;
  std::array<Counters, 2> latest_;

  Peer* asker_ = nullptr;
  uint64_t asked_ = 0;
  std::future<PortCounters> reading_;
};

}  // namespace uctool
