#pragma once

#include <sys/mman.h>

#include <memory>
#include <type_traits>

#include "base/error.h"

namespace uctool {

template <class T>
using Shared = std::unique_ptr<T, void (*)(T*)>;

/// A value that this process has in common with those that it forks from now on.
template <class T>
Shared<T> share_with_children() {
  static_assert(std::is_trivially_destructible_v<T>);
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw call_failed("mmap");
  return {new (memory) T(), [](T* value) { munmap(value, sizeof(T)); }};
}

}  // namespace uctool
