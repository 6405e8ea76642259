#include "base/interrupt.h"

#include <csignal>
#include <cstring>
#include <vector>

namespace uctool {
namespace {

std::atomic<int> caught = 0;
std::atomic<uint64_t>* shown_pulse = nullptr;

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught = signal; };
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::vector<int> others = {SIGHUP,  SIGQUIT,   SIGABRT, SIGUSR1, SIGUSR2, SIGALRM,
                             SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT};
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) others.push_back(signal);
  for (const int signal : others) {
    // A signal that is ignored, as under nohup, or that a profiler handles, is left alone.
    struct sigaction before {};
    if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
      sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int interrupt_signal() { return caught; }

void show_pulse(std::atomic<uint64_t>& pulse) { shown_pulse = &pulse; }

void raise_pulse() noexcept {
  if (shown_pulse != nullptr) shown_pulse->fetch_add(1, std::memory_order_relaxed);
}

std::optional<Error> interruption() {
  if (caught == 0) return std::nullopt;
  return Error(Fault::kInterrupted, caught == SIGINT ? "interrupted"
                                    : caught == SIGTERM
                                        ? "terminated"
                                        : std::string("stopped by a signal: ") + strsignal(caught));
}

void throw_if_interrupted() {
  raise_pulse();
  if (caught != 0) throw Error(*interruption());
}

}  // namespace uctool
