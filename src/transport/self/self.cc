#include "transport/self/self.h"

#include "transport/shm/mapped.h"

namespace uctool {
namespace {

struct RingAddress {
  uint64_t iface;
  uint64_t index;
};

class SelfIface : public MappedIface {
 public:
  explicit SelfIface(const IfaceConfig& config) : MappedIface(config) {}

  /// One interface is both ends, and the targets are the buffers that peers have rights to.
  Buffer allocate(size_t size, Access access) override {
    return make_copyable(size, /*shareable=*/false,
                         access == Access::kLocal ? config().memory : config().peer_memory);
  }

  RemoteKey unpack(const Blob& packed) override {
    RemoteKey key = Iface::unpack(packed);
    if (!resolve_own(key)) throw Error(Fault::kCannotStart, "self reaches only buffers of its own interface");
    return key;
  }

  Blob ring_address(uint32_t index) const override { return to_blob(RingAddress{id_, index}); }

  RingLayout attach_ring(const Blob& address, std::optional<Buffer>& /*mapping*/) override {
    const auto ring = from_blob<RingAddress>(address);
    if (ring.iface != id_ || ring.index >= config().max_endpoints) {
      throw Error(Fault::kCannotStart, "self reaches only endpoints of its own interface");
    }
    return {rings_.data() + ring_offset(static_cast<uint32_t>(ring.index)), ring_capacity_,
            /*one_thread=*/true};
  }

 private:
  uint64_t id_ = random_word();
};

}  // namespace

constexpr SettingTable kSelfTables[] = {kMemorySettings, kMappedSettings};
constexpr TransportInfo kSelfTransport{.name = "self",
                                       .description = "memory copies inside one process",
                                       .needs = TransportInfo::Needs::kOneProcess,
                                       .settings = kSelfTables,
                                       .open = open_mapped<SelfIface>,
                                       .select_loop = select_mapped_loop};

}  // namespace uctool
