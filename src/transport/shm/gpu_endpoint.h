#pragma once

#include "base/fifo.h"
#include "transport/memory/gpu.h"
#include "transport/shm/mapped.h"

namespace uctool {

/// The endpoint of `self` and `shm` where either end's memory is on a GPU, which then does every put and get.
class GpuEndpoint final : public RingEndpoint {
 public:
  GpuEndpoint(MappedIface& iface, const Gpu& gpu);

  Status put_short(const std::byte* data, size_t length, uint64_t offset, const RemoteKey&) noexcept override;
  Status put_bcopy(IovList, uint64_t offset, const RemoteKey&) noexcept override;
  Status put_zcopy(IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept override;
  Status get_bcopy(std::byte* data, size_t length, uint64_t offset, const RemoteKey&,
                   Completion*) noexcept override;
  Status get_zcopy(IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept override;

  /// Copies are in order already, but a message would overtake them.
  void fence() noexcept override;
  Status flush(Completion* completion) noexcept override;

  /// Releases the completions of the pending copies, once all are done. Returns how many.
  unsigned reap() noexcept;

 private:
  Status post(Transfer transfer, IovList iov, uint64_t offset, const RemoteKey& key) noexcept;
  Status post_counted(Transfer, IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept;
  /// Waits for the copies, if `posted` is kOk.
  Status finish(Status posted) noexcept;
  /// Turns the driver's error into the endpoint's failure.
  template <class Work>
  Status attempt(Work work) noexcept;
  void abort() noexcept override;

  CopyQueue copies_;
  Fifo<Completion*> pending_;
};

}  // namespace uctool
