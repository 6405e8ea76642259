#pragma once

#include <atomic>
#include <optional>

#include "transport/core/transport_info.h"
#include "transport/shm/ring.h"

namespace uctool {

inline constexpr SettingInfo kShmRingSize{
    "shm.ring_size", "256K",  "",
    128 << 10,       1 << 30, "Bytes in each endpoint's message ring, rounded up to a power of two"};
inline constexpr const SettingInfo* kMappedSettings[] = {&kShmRingSize};

PostLoop select_mapped_loop(const Op& op, Layout layout, uint64_t size);

/// What `self` and `shm` share: the peer's buffers and message ring are in this address space.
class MappedIface : public Iface {
 public:
  std::unique_ptr<Endpoint> create_endpoint() final;

  /// An empty ring for an endpoint to read.
  RingLayout fresh_ring(uint32_t index);
  virtual Blob ring_address(uint32_t index) const = 0;
  /// Finds a peer's ring. If that has to be mapped, `mapping` takes the mapping.
  virtual RingLayout attach_ring(const Blob& address, std::optional<Buffer>& mapping) = 0;

 protected:
  explicit MappedIface(const IfaceConfig& config);

  unsigned poll() noexcept override;
  unsigned reap_copies() noexcept;
  /// A buffer that the GPU, if there is one, can copy at full speed.
  Buffer make_copyable(size_t size, bool shareable, MemoryType type);
  /// Points a key at the buffer, if it is one of this interface's own.
  bool resolve_own(RemoteKey& key) const;
  size_t ring_offset(uint32_t index) const { return index * RingLayout::footprint(ring_capacity_); }

  size_t ring_capacity_;
  Buffer rings_;
  const Gpu* gpu_ = nullptr;  ///< Does the copies, if either end's memory is on one.
};

/// Makes a `Base`, which is a MappedIface. Its poll() reaps GPU copies only if GPU memory is in use.
template <class Base>
std::unique_ptr<Iface> open_mapped(const IfaceConfig& config) {
  struct WithGpu final : Base {
    using Base::Base;
    unsigned poll() noexcept override { return Base::poll() + this->reap_copies(); }
  };
  if (config.uses_gpu()) return std::make_unique<WithGpu>(config);
  return std::make_unique<Base>(config);
}

/// Messages through the rings, and atomics on host memory. A subclass adds puts and gets.
class RingEndpoint : public Endpoint {
 public:
  Blob address() const override { return iface_.ring_address(index()); }
  void connect(const Blob& peer_address) override {
    writer_ = RingWriter(iface_.attach_ring(peer_address, peer_ring_));
  }

  [[gnu::always_inline]] Status atomic(const Atomic& atomic, uint64_t offset, const RemoteKey& key,
                                       uint64_t* result, Completion*) noexcept override {
    if (!atomic.fits(key.base + offset)) return Status::kInvalid;
    if (!reachable(offset, atomic.bytes, key.write_length)) return refuse();
    const uint64_t old = atomic.perform(at(key, offset));
    if (result != nullptr) *result = old;
    return Status::kOk;
  }

  [[gnu::always_inline]] Status am_short(AmId id, uint64_t header, const std::byte* data,
                                         size_t length) noexcept override {
    return send(
        id, sizeof header + length,
        source_iov(data, length), [&](std::byte * to) __attribute__((always_inline)) {
          store(to, header);
          if (length != 0) copy_bytes(to + sizeof header, data, length);
        });
  }
  [[gnu::always_inline]] Status am_short_iov(AmId id, IovList iov) noexcept override {
    return am_bcopy(id, iov);
  }
  [[gnu::always_inline]] Status am_bcopy(AmId id, IovList iov) noexcept final {
    return send(
        id, total_length(iov),
        iov.empty() ? Iov{} : iov.back(), [&](std::byte * to) __attribute__((always_inline)) {
          gather(to, iov);
        });
  }
  [[gnu::always_inline]] Status am_zcopy(AmId id, Iov header, IovList iov, Completion*) noexcept override {
    if (header.length > caps_.max_header) return Status::kInvalid;
    return send(
        id, header.length + total_length(iov),
        iov.empty() ? header : iov.back(), [&](std::byte * to) __attribute__((always_inline)) {
          copy_bytes(to, header.data, header.length);
          gather(to + header.length, iov);
        });
  }

  void fence() noexcept override { std::atomic_thread_fence(std::memory_order_seq_cst); }
  Status flush(Completion*) noexcept override {
    push();
    RingEndpoint::fence();
    return status();
  }
  void push() noexcept final { writer_.publish(); }

  unsigned receive() noexcept {
    if (failed(status())) return 0;
    const int count = reader_.read([this](AmId id, const std::byte* data, size_t length) {
      iface_.deliver(id, *this, {data, length, 0, length});
    });
    if (count >= 0) return static_cast<unsigned>(count);
    (void)fail(Status::kCorrupt, "a packet in the message ring is malformed");
    return 1;
  }

 protected:
  explicit RingEndpoint(MappedIface& iface)
      : Endpoint(iface), iface_(iface), reader_(iface.fresh_ring(index())) {}

  static std::byte* at(const RemoteKey& key, uint64_t offset) noexcept {
    return reinterpret_cast<std::byte*>(key.base + offset);
  }
  bool reachable(uint64_t offset, size_t length, uint64_t limit) const noexcept {
    return __builtin_expect(within(offset, length, limit) && status() == Status::kOk, 1);
  }
  Status refuse() noexcept {
    return fail(Status::kRemoteAccess, "an access is outside the rights of its key");
  }

 private:
  /// `tail` is the message's last part, which is usually the bulk of it.
  template <class Pack>
  [[gnu::always_inline]] Status send(AmId id, size_t length, Iov tail, Pack pack) noexcept {
    if (id >= kAmIds || length > RingLayout::kMaxMessage) [[unlikely]] {
      return Status::kInvalid;
    }
    if (status() != Status::kOk) [[unlikely]] {
      return status();
    }
    std::byte* payload =
        writer_.append(id, length, reinterpret_cast<uintptr_t>(tail.data) + tail.length - length);
    if (payload == nullptr) return Status::kNoResource;
    pack(payload);
    if (!corked()) push();
    return Status::kOk;
  }

  MappedIface& iface_;
  RingReader reader_;
  RingWriter writer_;
  std::optional<Buffer> peer_ring_;
};

/// Every operation is done by this CPU before the call returns, so the layouts differ only in name.
class MappedEndpoint final : public RingEndpoint {
 public:
  explicit MappedEndpoint(MappedIface& iface) : RingEndpoint(iface) {}

  [[gnu::always_inline]] Status put_short(const std::byte* data, size_t length, uint64_t offset,
                                          const RemoteKey& key) noexcept override {
    if (!reachable(offset, length, key.write_length)) return refuse();
    copy_bytes(at(key, offset), data, length);
    return Status::kOk;
  }
  [[gnu::always_inline]] Status put_bcopy(IovList iov, uint64_t offset,
                                          const RemoteKey& key) noexcept override {
    if (!reachable(offset, total_length(iov), key.write_length)) return refuse();
    gather(at(key, offset), iov);
    return Status::kOk;
  }
  [[gnu::always_inline]] Status put_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                                          Completion*) noexcept override {
    return put_bcopy(iov, offset, key);
  }
  [[gnu::always_inline]] Status get_bcopy(std::byte* data, size_t length, uint64_t offset,
                                          const RemoteKey& key, Completion*) noexcept override {
    const Iov iov{data, length};
    return get_zcopy({&iov, 1}, offset, key, nullptr);
  }
  [[gnu::always_inline]] Status get_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                                          Completion*) noexcept override {
    if (!reachable(offset, total_length(iov), key.length)) return refuse();
    scatter(iov, at(key, offset));
    return Status::kOk;
  }

 private:
  void abort() noexcept override {}
};

}  // namespace uctool
