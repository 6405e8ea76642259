#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.h"

namespace uctool {

struct VerbsDelete {
  void operator()(ibv_context* handle) const noexcept { ibv_close_device(handle); }
  void operator()(ibv_pd* handle) const noexcept { ibv_dealloc_pd(handle); }
  void operator()(ibv_mr* handle) const noexcept { ibv_dereg_mr(handle); }
  void operator()(ibv_cq* handle) const noexcept { ibv_destroy_cq(handle); }
  void operator()(ibv_srq* handle) const noexcept { ibv_destroy_srq(handle); }
  void operator()(ibv_qp* handle) const noexcept { ibv_destroy_qp(handle); }
  void operator()(ibv_ah* handle) const noexcept { ibv_destroy_ah(handle); }
};

template <class T>
using Handle = std::unique_ptr<T, VerbsDelete>;

template <class T>
Handle<T> own(T* handle, std::string_view call, Cause cause = Cause::kVerbsCall) {
  return Handle<T>(check_pointer(handle, call, cause));
}

/// For verbs that return errno.
inline void check_verbs(int result, std::string_view call, Cause cause = Cause::kVerbsCall) {
  if (result != 0) throw call_failed(call, result > 0 ? result : errno).because(cause);
}

constexpr uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

/// The devices that libibverbs can drive. It is empty on a host with no RDMA support at all.
class DeviceList {
 public:
  DeviceList() : devices_(ibv_get_device_list(&count_), ibv_free_device_list) {}

  ibv_device** begin() const { return devices_.get(); }
  ibv_device** end() const { return devices_ ? devices_.get() + count_ : nullptr; }

 private:
  int count_ = 0;
  std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices_;
};

}  // namespace uctool
