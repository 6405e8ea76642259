#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "transport/core/config.h"
#include "transport/core/endpoint.h"

namespace uctool {

class GpuStage;

/// A received active message, or one fragment of a long one. The bytes last as long as the call.
struct Message {
  const std::byte* data;
  size_t length;
  size_t offset;  ///< Of these bytes in the whole message.
  size_t total;

  bool last() const noexcept { return offset + length == total; }
};

struct AmHandler {
  void (*call)(void* context, Endpoint& from, const Message& message) noexcept = nullptr;
  void* context = nullptr;

  /// A handler that calls `object.*Method(from, message)`.
  template <auto Method, class Object>
  static AmHandler of(Object& object) {
    return {[](void* self, Endpoint& from, const Message& message) noexcept {
              (static_cast<Object*>(self)->*Method)(from, message);
            },
            &object};
  }
};

/// Running totals, by names such as "ud.retransmissions". docs/results.md lists them.
using Counters = std::map<std::string, uint64_t>;
// Those that also fill a column of the results.
inline constexpr const char* kStagedBytesCounter = "gpu.staged_bytes";
inline constexpr const char* kOverlapsCounter = "serve.overlaps";
/// The name of a way to register memory follows it.
inline constexpr std::string_view kRegisteredByCounter = "reg.served.";

/// One transport opened on one port. One thread owns it, and it outlives its endpoints and registrations.
class Iface {
 public:
  Iface(const Iface&) = delete;
  Iface& operator=(const Iface&) = delete;
  virtual ~Iface() = default;

  virtual std::unique_ptr<Endpoint> create_endpoint() = 0;

  /// The last step of opening: until then allocate() gives host memory, for the transport's loopback tests.
  /// Throws if IfaceConfig::memory cannot be allocated or registered.
  void adopt_memory();
  /// Memory of the kind that this transport can register with the given access.
  virtual Buffer allocate(size_t size, Access /*access*/) {
    return make_buffer(size, /*shareable=*/false, adopted_);
  }
  Registration register_buffer(const Buffer& buffer, Access access) {
    return register_buffer(buffer, 0, buffer.size(), access);
  }
  /// Offsets in the registration, and under its key, count from the start of the range.
  Registration register_buffer(const Buffer& buffer, size_t offset, size_t length, Access access);
  /// Takes what a peer's Registration::pack() made.
  virtual RemoteKey unpack(const Blob& packed) { return Registration::unpack(packed, regions_); }

  /// Runs handlers and completions, which run nowhere else. Returns 0 if nothing happened.
  unsigned progress() noexcept {
    const unsigned events = poll();
    return unaborted_ ? events + abort_failed() : events;
  }
  /// Looks for failures that cost a system call to find. Call it every few milliseconds.
  virtual void check_health() noexcept {}

  /// A message for an id with no handler fails its endpoint. `{}` removes a handler.
  void set_handler(AmId id, AmHandler handler) noexcept;
  /// For transports and the protocol layer; `id` must be below kAmIds.
  void deliver(AmId id, Endpoint& from, const Message& message) noexcept {
    handlers_[id].call(handlers_[id].context, from, message);
  }

  const Caps& caps() const noexcept { return caps_; }
  const IfaceConfig& config() const noexcept { return config_; }
  const RegionTable& regions() const noexcept { return regions_; }
  /// Null unless messages carry the bytes of this end's GPU buffers.
  GpuStage* stage() const noexcept { return stage_.get(); }
  /// How many endpoints have ever failed. Polling this is cheaper than asking each.
  uint32_t failures() const noexcept { return failures_; }
  /// An override adds its counters to those of its base class.
  virtual Counters counters() const;
  /// What the user should know about how the interface came up.
  const std::vector<std::string>& notes() const noexcept { return notes_; }

 protected:
  explicit Iface(IfaceConfig config);

  virtual unsigned poll() noexcept = 0;
  /// Allocates a buffer, and faults its pages in unless mem.nonblock=y.
  Buffer make_buffer(size_t size, bool shareable, MemoryType type);
  void open_stage(const Gpu& gpu);
  virtual MemHandle register_range(const Buffer& /*buffer*/, Iov /*range*/, Access /*access*/) { return {}; }

  /// A second key for a registered range, for atomics, under which the range starts at address 0. If the
  /// result is empty, atomics use the first key. It is called only for ranges and chunks that are 8-byte
  /// aligned.
  virtual MemHandle alias_for_atomics(Iov /*range*/) { return {}; }

  /// By Endpoint::index(); null where there is none.
  const std::vector<Endpoint*>& endpoints() const noexcept { return endpoints_; }
  [[gnu::cold]] void fail_all(Status status, std::string_view reason, Cause cause = Cause::kOther) noexcept;

  Caps caps_;
  std::vector<std::string> notes_;

 private:
  friend class Endpoint;
  [[gnu::cold]] unsigned abort_failed() noexcept;

  bool unaborted_ = false;
  uint32_t failures_ = 0;
  std::array<AmHandler, kAmIds> handlers_;
  std::vector<Endpoint*> endpoints_;
  IfaceConfig config_;
  RegionTable regions_;
  MemoryType adopted_;
  std::shared_ptr<GpuStage> stage_;
  uint64_t untouched_buffers_ = 0;
  uint64_t huge_buffers_ = 0;
};

/// A buffer together with its registration.
class Region {
 public:
  Region(Iface& iface, size_t size, Access access)
      : buffer_(iface.allocate(size, access)), registration_(iface.register_buffer(buffer_, access)) {}

  std::byte* data() const noexcept { return buffer_.data(); }
  size_t size() const noexcept { return buffer_.size(); }
  Iov iov(size_t offset, size_t length) const noexcept { return registration_.iov(offset, length); }
  Blob pack() const { return registration_.pack(); }
  const Buffer& buffer() const noexcept { return buffer_; }

 private:
  Buffer buffer_;
  Registration registration_;
};

}  // namespace uctool
