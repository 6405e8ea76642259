#pragma once

#include <string>
#include <vector>

namespace uctool {

/// One allowed CPU from each of `count` different cores, nearest to the RDMA device (if one is named)
/// first, and on the cores of `taken` only if there are no others. Cores repeat if there are too few.
std::vector<int> pick_cpus(size_t count, const std::string& device, const std::vector<int>& taken);

/// Throws a Fault::kMisuse if the calling thread may not run there.
void pin_thread(int cpu);
/// The same, but it returns whether it could.
bool try_to_pin_thread(int cpu) noexcept;
/// Lets the calling thread run wherever the process could when it started.
void unpin_thread();

}  // namespace uctool
