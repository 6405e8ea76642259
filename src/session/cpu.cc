#include "session/cpu.h"

#include <fmt/core.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "base/error.h"
#include "diagnose/host_view.h"

namespace uctool {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;
using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

using CpuMask = std::array<cpu_set_t, 8>;  ///< Room for 8,192 CPUs.

const CpuMask kFirstMask = []() noexcept {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  return mask;
}();

Bitmap empty_bitmap() {
  return {check_pointer(hwloc_bitmap_alloc(), "hwloc_bitmap_alloc"), hwloc_bitmap_free};
}

/// Cores only: the rest costs milliseconds to read and is not needed.
Topology load_cores() {
  hwloc_topology_t raw = nullptr;
  check_system(hwloc_topology_init(&raw), "hwloc_topology_init");
  Topology topology(raw, hwloc_topology_destroy);
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  check_system(hwloc_topology_load(raw), "hwloc_topology_load");
  return topology;
}

}  // namespace

std::vector<int> pick_cpus(size_t count, const std::string& device, const std::vector<int>& taken) {
  const Topology topology = load_cores();
  const Bitmap allowed = empty_bitmap();
  check_system(hwloc_get_cpubind(topology.get(), allowed.get(), HWLOC_CPUBIND_THREAD), "hwloc_get_cpubind");
  const Bitmap near = empty_bitmap();
  if (!device.empty()) {  // If it cannot be read, no core is nearer than another.
    hwloc_linux_read_path_as_cpumask(
        device_folder(Sysfs::live(), device).at("device/local_cpus").path().c_str(), near.get());
  }

  // Start from where the scheduler put this process, or beside the other end, so that runs that share a
  // host spread out and the two ends of one share a cache.
  const int origin = taken.empty() ? sched_getcpu() : taken.back();
  std::vector<std::tuple<bool, bool, int, int>> ranked;
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  const Bitmap usable = empty_bitmap();
  for (hwloc_obj_t core = nullptr;
       (core = hwloc_get_next_obj_by_depth(topology.get(), depth, core)) != nullptr;) {
    hwloc_bitmap_and(usable.get(), core->cpuset, allowed.get());
    const int cpu = hwloc_bitmap_first(usable.get());
    if (cpu < 0) continue;
    const auto on_core = [&](int other) {
      return hwloc_bitmap_isset(core->cpuset, static_cast<unsigned>(other)) != 0;
    };
    ranked.emplace_back(std::any_of(taken.begin(), taken.end(), on_core),
                        hwloc_bitmap_intersects(core->cpuset, near.get()) == 0,
                        on_core(origin) ? 0 : std::abs(cpu - origin), cpu);
  }
  if (ranked.empty()) throw Error(Fault::kCannotStart, "hwloc finds no CPU to run on", "name one with --cpu");
  std::sort(ranked.begin(), ranked.end());
  std::vector<int> cpus(count);
  for (size_t i = 0; i < count; ++i) cpus[i] = std::get<3>(ranked[i % ranked.size()]);
  return cpus;
}

void unpin_thread() { sched_setaffinity(0, sizeof kFirstMask, kFirstMask.data()); }

bool try_to_pin_thread(int cpu) noexcept {
  CpuMask sets{};
  CPU_SET_S(static_cast<size_t>(cpu), sizeof sets, sets.data());
  return sched_setaffinity(0, sizeof sets, sets.data()) == 0;
}

void pin_thread(int cpu) {
  if (!try_to_pin_thread(cpu)) {
    throw Error(Fault::kMisuse, fmt::format("--cpu: there is no CPU {} that this process may use", cpu));
  }
}

}  // namespace uctool
