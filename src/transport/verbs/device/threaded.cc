#include "transport/verbs/device/threaded.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <span>
#include <vector>

#include "base/error.h"

namespace uctool {
namespace {

using CpuMask = std::array<cpu_set_t, 8>;  // Room for 8,192 CPUs.

std::vector<size_t> allowed_cpus() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  std::vector<size_t> cpus;
  for (size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

/// Read before main(): by the time that a thread registers memory, it has been pinned to one CPU.
const std::vector<size_t> kProcessCpus = allowed_cpus();

void run_on(std::span<const size_t> cpus) {
  CpuMask mask{};
  for (const size_t cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  check_system(sched_setaffinity(0, sizeof mask, mask.data()), "placing a registration thread");
}

}  // namespace

ThreadCounts run_in_threads(size_t count, bool bind, const std::function<void(size_t)>& work) {
  const std::span<const size_t> cpus = kProcessCpus;
  if (cpus.empty()) throw Error(Fault::kCannotStart, "sched_getaffinity names no CPU to register memory on");
  const size_t threads = std::min(count, cpus.size());
  std::atomic<size_t> next = 0;
  std::atomic<size_t> pinned = 0;
  const auto take_work = [&](size_t thread) {
    try {
      run_on(bind ? cpus.subspan(thread, 1) : cpus);
      if (bind && static_cast<size_t>(sched_getcpu()) == cpus[thread]) ++pinned;
      for (size_t number = next++; number < count; number = next++) work(number);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> running;  // Their destructors join the threads.
  try {
    for (size_t thread = 0; thread < threads; ++thread) {
      running.push_back(std::async(std::launch::async, take_work, thread));
    }
  } catch (const std::system_error& error) {
    throw call_failed("starting a registration thread", error.code().value());
  }
  for (std::future<void>& thread : running) thread.get();
  return {threads, pinned};
}

}  // namespace uctool
