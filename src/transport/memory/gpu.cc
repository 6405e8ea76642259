#include "transport/memory/gpu.h"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "base/bytes.h"

namespace uctool {
namespace {

cuda::Address address(const void* data) { return reinterpret_cast<uintptr_t>(data); }

/// Runs `release` once no copy can be using the memory. After a failure some may still be queued.
template <class Release>
std::shared_ptr<std::byte> owned(const Gpu& gpu, cuda::Address start, Release release) {
  return {reinterpret_cast<std::byte*>(start), [&gpu, release](std::byte* data) {
            const cuda::Driver& driver = gpu.enter();
            driver.await_context();
            release(driver, data);
          }};
}

std::shared_ptr<std::byte> allocate(const Gpu& gpu, size_t size, bool managed) {
  if (managed && gpu.attribute(cuda::kHasManagedMemory) == 0)
    throw unsupported(fmt::format("GPU {} has no managed memory", gpu.number()), "use --mem cuda");
  cuda::Address start = 0;
  const cuda::Result result = managed ? gpu.enter().allocate_managed(&start, size, cuda::kAttachGlobal)
                                      : gpu.enter().allocate(&start, size);
  gpu.check(result, fmt::format("allocating {} MiB", size >> 20),
            result == cuda::kOutOfMemory ? "use a smaller size, heap, depth or number of queue pairs" : "");
  return owned(gpu, start, [](const cuda::Driver& driver, std::byte* data) { driver.free(address(data)); });
}

}  // namespace

const Gpu& Gpu::get(unsigned number) {
  static std::mutex mutex;
  static std::map<unsigned, Gpu> opened;
  const std::lock_guard lock(mutex);
  return opened.try_emplace(number, number).first->second;
}

Gpu::Gpu(unsigned number) : driver_(cuda::driver()), number_(number) {
  int count = 0;
  check(driver_.device_count(&count), "cuDeviceGetCount");
  if (static_cast<int>(number) >= count) {
    throw Error(Fault::kCannotStart,
                fmt::format("there is no GPU {}: the CUDA driver has {}, numbered from 0", number, count));
  }
  check(driver_.device(&device_, static_cast<int>(number)), "cuDeviceGet");
  check(driver_.retain_context(&context_, device_), "cuDevicePrimaryCtxRetain",
        "see that `nvidia-smi` shows free memory, and a compute mode that lets processes share it");
}

const cuda::Driver& Gpu::enter() const noexcept {
  driver_.set_context(context_);  // If this fails, so does the call that follows.
  return driver_;
}

void Gpu::check(cuda::Result result, std::string_view call, std::string remedy) const {
  if (result == cuda::kSuccess) return;
  const char* name = nullptr;
  driver_.error_name(result, &name);
  throw Error(Fault::kCannotStart,
              fmt::format("{} failed on GPU {}: {} ({})", call, number_,
                          name != nullptr ? name : "an unknown error", result),
              std::move(remedy));
}

int Gpu::attribute(int which) const {
  int value = 0;
  check(driver_.attribute(&value, which, device_), "cuDeviceGetAttribute");
  return value;
}

std::shared_ptr<const void> Gpu::page_lock(std::byte* data, size_t length) const {
  check(enter().page_lock(data, length, cuda::kPortable), "locking host pages (cuMemHostRegister)");
  return owned(*this, address(data),
               [](const cuda::Driver& driver, std::byte* start) { driver.page_unlock(start); });
}

std::shared_ptr<std::byte> Gpu::attach(const cuda::IpcHandle& handle) const {
  cuda::Address start = 0;
  check(enter().attach(&start, handle, cuda::kLazyPeerAccess),
        "mapping the peer's GPU memory (cuIpcOpenMemHandle)",
        "two GPUs need peer access to each other, which `nvidia-smi topo -p2p r` shows; --tl tcp needs none");
  return owned(*this, start,
               [](const cuda::Driver& driver, std::byte* data) { driver.detach(address(data)); });
}

CopyQueue::CopyQueue(const Gpu& gpu) : gpu_(gpu) {
  gpu.check(gpu.enter().create_stream(&stream_, cuda::kNonBlocking), "cuStreamCreate");
}

CopyQueue::~CopyQueue() {
  gpu_.enter().await_stream(stream_);
  gpu_.enter().destroy_stream(stream_);
}

void CopyQueue::check(cuda::Result result, std::string_view call) const {
  try {
    gpu_.check(result, call);
  } catch (Error& error) {
    error.fault = Fault::kBroke;
    throw;
  }
}

void CopyQueue::post(std::byte* to, const std::byte* from, size_t length) const {
  if (length != 0) check(gpu_.enter().copy(address(to), address(from), length, stream_), "cuMemcpyAsync");
}

void CopyQueue::post_zeros(std::byte* to, size_t length) const {
  check(gpu_.enter().set_bytes(address(to), 0, length, stream_), "cuMemsetD8Async");
}

bool CopyQueue::idle() const {
  const cuda::Result result = gpu_.enter().query_stream(stream_);
  if (result != cuda::kNotReady) check(result, "a copy");
  return result != cuda::kNotReady;
}

void CopyQueue::wait() const { check(gpu_.enter().await_stream(stream_), "a copy"); }

GpuMemory::GpuMemory(const Gpu& gpu, size_t size, bool managed)
    : gpu_(gpu),
      size_(round_up(std::max<size_t>(size, 1), kBlock)),
      data_(allocate(gpu, size_, managed)),
      copies_(gpu) {
  copies_.post_zeros(data(), size_);
  copies_.wait();
}

void GpuMemory::copy(std::byte* to, const std::byte* from, size_t length) const {
  if (flushes_) {
    gpu_.check(gpu_.enter().flush_nic_writes(cuda::kFlushCurrentContext, cuda::kFlushToOwner),
               "cuFlushGPUDirectRDMAWrites");
  }
  copies_.post(to, from, length);
  copies_.wait();
}

cuda::IpcHandle GpuMemory::share() const {
  cuda::IpcHandle handle{};
  gpu_.check(gpu_.enter().share(&handle, address(data())), "sharing memory (cuIpcGetMemHandle)");
  return handle;
}

void GpuMemory::open_to_nics() {
  if (open_to_nics_) return;
  const unsigned yes = 1;
  gpu_.check(gpu_.enter().set_pointer_attribute(&yes, cuda::kSyncMemops, address(data())),
             "cuPointerSetAttribute");
  // A GPU that has no flush orders a NIC's finished writes before the work that the CPU submits next.
  flushes_ = gpu_.attribute(cuda::kWriteOrdering) < cuda::kOrderedForOwner &&
             (gpu_.attribute(cuda::kFlushOptions) & cuda::kFlushFromHost) != 0;
  open_to_nics_ = true;
}

GpuMemory::DmaBuf GpuMemory::export_range(const std::byte* data, size_t length) const {
  if (gpu_.attribute(cuda::kHasDmaBuf) == 0)
    throw Error(Fault::kCannotStart, fmt::format("the driver of GPU {} does not offer it", gpu_.number()));
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t offset = address(data) % page;
  int fd = -1;
  gpu_.check(gpu_.enter().export_range(&fd, address(data) - offset, round_up(offset + length, page),
                                       cuda::kDmaBufHandle, 0),
             "cuMemGetHandleForAddressRange");
  return {Fd(fd), offset};
}

}  // namespace uctool
