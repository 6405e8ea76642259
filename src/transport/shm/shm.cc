#include "transport/shm/shm.h"

#include <bit>

#include "transport/memory/gpu.h"
#include "transport/shm/file_broker.h"
#include "transport/shm/mapped.h"

namespace uctool {
namespace {

struct SharedRingAddress {
  uint64_t ticket;
  uint64_t offset;
  uint64_t capacity;
};

/// What the broker hands out for GPU memory, in a file of its own.
struct SharedGpuMemory {
  cuda::IpcHandle handle;
  uint64_t size;
};

Fd fetch(uint64_t ticket) { return FileBroker::fetch(std::bit_cast<FileBroker::Ticket>(ticket)); }

class ShmIface : public MappedIface {
 public:
  explicit ShmIface(const IfaceConfig& config)
      : MappedIface(config), ring_offer_(broker_.offer(rings_.file())) {
    if (config.peer_memory.kind != MemoryType::kCudaManaged) return;
    caps_.drop_puts_and_gets();
    notes_.emplace_back("shm stages managed memory through the host, since CUDA IPC cannot share it");
  }

  Buffer allocate(size_t size, Access access) override {
    return make_copyable(size, /*shareable=*/access != Access::kLocal && !config().memory.on_gpu(),
                         config().memory);
  }

  RemoteKey unpack(const Blob& packed) override {
    RemoteKey key = Iface::unpack(packed);
    if (key.length == 0 && key.write_length == 0) return key;
    if (config().peer_memory.kind == MemoryType::kCudaManaged) return key;
    // A process cannot open its own IPC handle.
    if (config().peer_memory.on_gpu() && resolve_own(key)) return key;
    const auto [mapping, size] = config().peer_memory.on_gpu() ? attach_gpu(key.key) : attach_host(key.key);
    if (key.chunks || !within(key.buffer_offset, std::max(key.length, key.write_length), size)) {
      throw Error(Fault::kCannotStart, "the peer's key does not fit its shared memory");
    }
    key.base = reinterpret_cast<uintptr_t>(mapping.get() + key.buffer_offset);
    key.attachment = mapping;
    return key;
  }

  Blob ring_address(uint32_t index) const override {
    return to_blob(
        SharedRingAddress{std::bit_cast<uint64_t>(ring_offer_.ticket), ring_offset(index), ring_capacity_});
  }

  RingLayout attach_ring(const Blob& address, std::optional<Buffer>& mapping) override {
    const auto ring = from_blob<SharedRingAddress>(address);
    if (ring.capacity != ring_capacity_) throw Error(Fault::kCannotStart, "the ends differ in shm.ring_size");
    mapping = Buffer::attach(fetch(ring.ticket), ring.offset, RingLayout::footprint(ring_capacity_));
    return {mapping->data(), ring_capacity_};
  }

 private:
  using Mapping = std::pair<std::shared_ptr<std::byte>, size_t>;

  Mapping attach_host(uint64_t ticket) const {
    const bool populate = !config().settings.enabled(kMemNonblock);
    const auto buffer = std::make_shared<Buffer>(Buffer::attach_whole(fetch(ticket), populate));
    if (gpu_ != nullptr) buffer->page_lock(*gpu_);
    return {{buffer, buffer->data()}, buffer->size()};
  }

  Mapping attach_gpu(uint64_t ticket) const {
    const auto shared =
        load<SharedGpuMemory>(Buffer::attach(fetch(ticket), 0, sizeof(SharedGpuMemory)).data());
    return {gpu_->attach(shared.handle), shared.size};
  }

  MemHandle offer_gpu(const GpuMemory& memory) {
    struct Offered {
      Buffer record = Buffer::shareable(sizeof(SharedGpuMemory));
      FileBroker::Offer offer{};
    };
    const auto offered = std::make_shared<Offered>();
    store(offered->record.data(), SharedGpuMemory{memory.share(), memory.size()});
    offered->offer = broker_.offer(offered->record.file());
    return {0, std::bit_cast<uint64_t>(offered->offer.ticket), offered};
  }

  MemHandle register_range(const Buffer& buffer, Iov /*range*/, Access access) override {
    if (access == Access::kLocal || config().memory.kind == MemoryType::kCudaManaged) return {};
    if (buffer.on_gpu() != nullptr) return offer_gpu(*buffer.on_gpu());
    if (!buffer.file()) throw Error(Fault::kCannotStart, "shm can share only memory that it allocated");
    FileBroker::Offer offer = broker_.offer(buffer.file());
    return {0, std::bit_cast<uint64_t>(offer.ticket), std::move(offer.handle)};
  }

  FileBroker broker_;
  FileBroker::Offer ring_offer_;
};

}  // namespace

constexpr SettingTable kShmTables[] = {kMemorySettings, kMappedSettings};
constexpr TransportInfo kShmTransport{.name = "shm",
                                      .description = "shared memory between two processes",
                                      .needs = TransportInfo::Needs::kOneHost,
                                      .settings = kShmTables,
                                      .open = open_mapped<ShmIface>,
                                      .select_loop = select_mapped_loop};

}  // namespace uctool
