// What two CPUs do with no transport in the way, for scripts/compare.
//
//   uctool_floor KIND BYTES SECONDS CPU CPU
//
// It prints operations a second, or for a latency the median in nanoseconds.
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <map>
#include <thread>

#include "base/bytes.h"
#include "bench/timing/histogram.h"
#include "bench/timing/ticks.h"
#include "bench/verify/pattern.h"
#include "session/cpu.h"
#include "session/rpc/socket.h"
#include "transport/memory/buffer.h"
#include "transport/tcp/sockets.h"

namespace uctool {
namespace {

struct Setup {
  size_t size;
  Duration time;
  int far_cpu;

  /// Runs `work(stop)` in a thread pinned to `far_cpu`.
  template <class Work>
  std::jthread far_end(Work work) const {
    return std::jthread([cpu = far_cpu, work](const std::stop_token& stop) {
      pin_thread(cpu);
      work(stop);
    });
  }

  /// Repeats `step` for `time`, and returns the steps a second.
  template <class Step>
  double rate(Step step) const {
    const size_t batch = std::clamp<size_t>((1 << 20) / size, 1, 1024);
    const Time start = Clock::now();
    uint64_t count = 0;
    do {
      for (size_t i = 0; i < batch; ++i) step(count++);
    } while (Clock::now() - start < time);
    return static_cast<double>(count) / seconds(Clock::now() - start);
  }

  template <class Step>
  double median(Step step) const {
    Histogram samples;
    uint64_t previous = ticks();
    rate([&](uint64_t number) {
      step(number);
      const uint64_t now = ticks();
      samples.record(now - std::exchange(previous, now));
    });
    return static_cast<double>(samples.percentile(0.5)) * nanoseconds_per_tick();
  }
};

/// From private memory to shared, as a put on shm.
double copy(const Setup& setup) {
  const Buffer from = Buffer::anonymous(setup.size);
  const Buffer to = Buffer::shareable(setup.size);
  return setup.rate([&](uint64_t) {
    copy_bytes(to.data(), from.data(), setup.size);
    asm volatile("" ::: "memory");
  });
}

double fetch_add(const Setup& setup) {
  std::atomic<uint64_t> word = 0;
  return setup.rate([&](uint64_t) { word.fetch_add(1); });
}

/// Each side copies into the other's inbox, and polls the last byte of its own.
double memory_ping_pong(const Setup& setup) {
  const std::array inboxes = {Buffer::shareable(setup.size), Buffer::shareable(setup.size)};
  const std::array outboxes = {Buffer::anonymous(setup.size), Buffer::anonymous(setup.size)};
  const auto last = [&](size_t side) { return std::atomic_ref(inboxes[side].data()[setup.size - 1]); };
  const auto marker = [](uint64_t sequence) { return static_cast<std::byte>(sequence | 0x80); };
  const auto post = [&](size_t side, uint64_t sequence) {
    copy_bytes(inboxes[1 - side].data(), outboxes[side].data(), setup.size - 1);
    last(1 - side).store(marker(sequence), std::memory_order_release);
  };
  const std::jthread echo = setup.far_end([&](const std::stop_token& stop) {
    for (uint64_t sequence = 0; !stop.stop_requested();) {
      if (last(1).load(std::memory_order_acquire) == marker(sequence)) post(1, sequence++);
    }
  });
  return setup.median([&](uint64_t sequence) {
    for (post(0, sequence); last(0).load(std::memory_order_acquire) != marker(sequence);) {
    }
  }) / 2;
}

/// One CPU fills slots in turn, and the other checks each: what a checked put or message cannot avoid.
double hand_over(const Setup& setup) {
  const size_t slots = std::max<size_t>((256 << 10) / setup.size, 2);
  const Buffer ring = Buffer::shareable(slots * setup.size);
  const auto slot = [&](uint64_t number) { return ring.data() + number % slots * setup.size; };
  alignas(128) std::atomic<uint64_t> filled = 0;
  alignas(128) std::atomic<uint64_t> checked = 0;
  const std::jthread reader = setup.far_end([&](const std::stop_token& stop) {
    for (uint64_t number = 0; !stop.stop_requested();) {
      for (const uint64_t end = filled; number != end && matches_pattern(slot(number), setup.size, number);)
        checked.store(++number, std::memory_order_release);
    }
  });
  uint64_t free_until = 0;
  return setup.rate([&](uint64_t number) {
    while (number == free_until) free_until = checked + slots;
    fill_pattern(slot(number), setup.size, number);
    filled.store(number + 1, std::memory_order_release);
  });
}

/// A connection over loopback with the options of `tcp`, on which both ends spin.
struct Sockets {
  tcp::Sockets maker{PathEnd{}};
  int error = 0;
  Fd listener = maker.listen();
  Fd near = maker.dial(&maker.own(), error);
  Fd far = wait_for_fd(listener.get(), POLLIN, Clock::now() + std::chrono::seconds(5)) ? accept_from(listener)
                                                                                       : Fd();

  /// `call` is send or recv. False once the other end has closed.
  template <class Call>
  static bool move_all(Call call, const Fd& socket, const Buffer& buffer, size_t size) {
    for (size_t done = 0; done < size;) {
      const ssize_t moved = call(socket.get(), buffer.data() + done, size - done, MSG_NOSIGNAL);
      if (moved == 0 || (moved < 0 && errno != EAGAIN)) return false;
      done += static_cast<size_t>(std::max<ssize_t>(moved, 0));
    }
    return true;
  }
};

/// Times a request of `asked` bytes and its reply of `answered`. With no reply, gives the rate of a stream.
double exchange(const Setup& setup, size_t asked, size_t answered) {
  const Sockets sockets;
  const size_t taken = answered != 0 ? asked : std::max<size_t>(asked, 256 << 10);
  const std::array buffers = {Buffer::anonymous(setup.size), Buffer::anonymous(std::max(setup.size, taken))};
  const std::jthread echo = setup.far_end([&](const std::stop_token&) {
    while (Sockets::move_all(recv, sockets.far, buffers[1], taken))
      Sockets::move_all(send, sockets.far, buffers[1], answered);
  });
  const auto step = [&](uint64_t) {
    Sockets::move_all(send, sockets.near, buffers[0], asked);
    Sockets::move_all(recv, sockets.near, buffers[0], answered);
  };
  const double figure = answered != 0 ? setup.median(step) : setup.rate(step);
  shutdown(sockets.near.get(), SHUT_WR);
  return figure;
}

const std::map<std::string, double (*)(const Setup&)> kKinds = {
    {"copy", copy},
    {"fetch-add", fetch_add},
    {"hand-over", hand_over},
    {"memory-ping-pong", memory_ping_pong},
    {"socket-stream", [](const Setup& setup) { return exchange(setup, setup.size, 0); }},
    {"socket-ping-pong", [](const Setup& setup) { return exchange(setup, setup.size, setup.size) / 2; }},
    {"socket-fetch", [](const Setup& setup) { return exchange(setup, 1, setup.size); }},
};

}  // namespace
}  // namespace uctool

int main(int argc, char** argv) {
  using namespace uctool;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5 || !kKinds.contains(words[0]) || std::stoull(words[1]) == 0) {
    fmt::print(stderr, "usage: uctool_floor KIND BYTES SECONDS CPU CPU\n");
    return 2;
  }
  const Duration time = to_duration(std::stod(words[2]));
  pin_thread(std::stoi(words[3]));
  fmt::print("{}\n", kKinds.at(words[0])({std::stoull(words[1]), time, std::stoi(words[4])}));
}
