#include "transport/memory/cuda_api.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/error.h"

namespace uctool::cuda {
namespace {

Driver load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(Fault::kCannotStart, fmt::format("GPU memory needs the CUDA driver: {}", dlerror()),
                "install the NVIDIA driver, or use --mem host");
  }
  const auto find = [library](const char* symbol) {
    if (void* address = dlsym(library, symbol)) return address;
    throw Error(Fault::kCannotStart, fmt::format("the CUDA driver is too old: it has no {}", symbol),
                "install one for CUDA 11.7 or later");
  };
  Driver calls{};
#define UCTOOL_FIND(name, theirs, suffix, ...) \
  calls.name = reinterpret_cast<decltype(calls.name)>(find(#theirs #suffix));
  UCTOOL_CUDA_CALLS(UCTOOL_FIND)
#undef UCTOOL_FIND

  const Result result = calls.init(0);
  if (result == kSuccess) return calls;
  const char* name = nullptr;
  calls.error_name(result, &name);
  throw Error(Fault::kCannotStart,
              fmt::format("the CUDA driver has no GPU to offer: cuInit gave {} ({})",
                          name != nullptr ? name : "an unknown error", result),
              "see that `nvidia-smi` lists one, and that CUDA_VISIBLE_DEVICES does not hide it");
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load();
  return calls;
}

}  // namespace uctool::cuda
