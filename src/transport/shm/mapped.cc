#include "transport/shm/mapped.h"

#include <sys/mman.h>

#include <bit>

#include "transport/shm/gpu_endpoint.h"

namespace uctool {

MappedIface::MappedIface(const IfaceConfig& config)
    : Iface(config),
      ring_capacity_(std::bit_ceil(config.settings.number(kShmRingSize))),
      rings_(Buffer::shareable(ring_offset(config.max_endpoints), /*populate=*/false)) {
  for (const Layout layout : {Layout::kShort, Layout::kShortIov, Layout::kBcopy, Layout::kZcopy}) {
    for (const Transfer transfer : {Transfer::kPut, Transfer::kGet}) {
      if (exists(transfer, layout)) caps_.limit(transfer, layout) = Caps::kUnlimited;
    }
    caps_.limit(Transfer::kAm, layout) = RingLayout::kMaxMessage;
  }
  caps_.max_iov = kMaxIov;
  caps_.max_header = 128;
  caps_.atomics = Caps::kAllAtomics;
  caps_.one_sided = true;
  caps_.mapped = !config.uses_gpu();
  if (!config.uses_gpu()) return;
  gpu_ = &Gpu::get((config.memory.on_gpu() ? config.memory : config.peer_memory).gpu);
  caps_.gpu_copies = true;
  if (config.peer_memory.on_gpu()) caps_.atomics = 0;
  open_stage(*gpu_);
}

std::unique_ptr<Endpoint> MappedIface::create_endpoint() {
  if (gpu_ != nullptr) return std::make_unique<GpuEndpoint>(*this, *gpu_);
  return std::make_unique<MappedEndpoint>(*this);
}

Buffer MappedIface::make_copyable(size_t size, bool shareable, MemoryType type) {
  Buffer buffer = make_buffer(size, shareable, type);
  if (gpu_ != nullptr && !type.on_gpu()) buffer.page_lock(*gpu_);
  return buffer;
}

bool MappedIface::resolve_own(RemoteKey& key) const {
  const std::byte* data = regions().find(key.token, 0, key.length, /*write=*/false).data;
  if (data == nullptr || key.write_length > key.length) return false;
  key.base = reinterpret_cast<uintptr_t>(data);
  return true;
}

RingLayout MappedIface::fresh_ring(uint32_t index) {
  std::byte* memory = rings_.data() + ring_offset(index);
  // An earlier endpoint may have had this index.
  check_system(madvise(memory, RingLayout::footprint(ring_capacity_), MADV_REMOVE),
               "clearing a message ring");
  return {memory, ring_capacity_};
}

unsigned MappedIface::poll() noexcept {
  unsigned events = 0;
  for (Endpoint* endpoint : endpoints()) {
    if (endpoint != nullptr) events += static_cast<RingEndpoint*>(endpoint)->receive();
  }
  return events;
}

unsigned MappedIface::reap_copies() noexcept {
  unsigned events = 0;
  for (Endpoint* endpoint : endpoints()) {
    if (endpoint != nullptr) events += static_cast<GpuEndpoint*>(endpoint)->reap();
  }
  return events;
}

}  // namespace uctool
