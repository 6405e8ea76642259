#pragma once

#include <cstddef>
#include <functional>

namespace uctool {

struct ThreadCounts {
  size_t started = 0;
  size_t pinned = 0;
};

/// Calls `work` with each number below `count`, in one thread for each CPU that the process was started
/// with, or for each number if those are fewer. With `bind` each thread stays on a CPU of its own.
/// If a call throws, the work stops and that is thrown here.
ThreadCounts run_in_threads(size_t count, bool bind, const std::function<void(size_t)>& work);

}  // namespace uctool
