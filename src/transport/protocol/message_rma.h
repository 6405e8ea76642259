#pragma once

#include "base/fifo.h"
#include "transport/core/iface.h"
#include "transport/protocol/wire.h"

namespace uctool {

/// The initiator's half of put, get and atomics over active messages.
class RmaClient {
 public:
  /// Requests that may await a reply at once.
  static constexpr size_t kWindow = 128;

  RmaClient(Endpoint& endpoint, GpuStage* stage) : endpoint_(endpoint), stage_(stage), awaited_(kWindow) {}

  /// The bytes must fit in one message of that layout, after a wire::Request.
  Status put(Layout carrier, IovList iov, uint64_t offset, const RemoteKey& key, Completion*) noexcept;
  Status get(const IovCursor& into, uint64_t offset, const RemoteKey& key, Completion*) noexcept;
  Status atomic(const Atomic&, uint64_t offset, const RemoteKey& key, uint64_t* result, Completion*) noexcept;

  /// Whether the target has confirmed every request. If not, it is asked to.
  bool settle() noexcept;
  bool waiting() const noexcept { return !awaited_.empty(); }

  void on_reply(Message message) noexcept;
  /// Ends every outstanding request with the endpoint's failure.
  void abort() noexcept;

 private:
  struct Awaited {
    IovCursor into;
    uint64_t* result = nullptr;
    Completion* completion = nullptr;
  };

  Status request(const wire::Request& request, const Awaited& awaited) noexcept;
  /// Takes a reply's bytes where some may be for GPU memory. False on failure.
  bool take_staged(IovCursor& into, const Message& message) noexcept;

  Endpoint& endpoint_;
  GpuStage* stage_;
  Fifo<Awaited> awaited_;
  bool unconfirmed_ = false;  ///< A request with no reply was sent after the last one that has a reply.
};

/// The target's half of put, get and atomics over active messages. It checks key, rights and bounds as a NIC
/// would.
class RmaServer {
 public:
  RmaServer(Endpoint& endpoint, const RegionTable& regions, GpuStage* stage)
      : endpoint_(endpoint), regions_(regions), stage_(stage), owed_(RmaClient::kWindow) {}

  void on_request(Message message) noexcept;
  /// Sends the replies that there is room for, and returns how many.
  unsigned reply() noexcept;
  bool owing() const noexcept { return (!owed_.empty() || refusing_) && !failed(endpoint_.status()); }

 private:
  struct Owed {
    uint64_t value = 0;
    uint64_t token = 0;  ///< A get's buffer is looked up for each fragment, as it may be deregistered.
    uint64_t offset = 0;
    uint64_t left = 0;
  };

  bool perform(const wire::Request& request, const Message& payload) noexcept;
  /// Finds GPU memory only if there is a stage to reach it through.
  RegionTable::Found find(uint64_t token, uint64_t offset, uint64_t length, bool write) const noexcept;
  /// The next bytes of a get, where the CPU can read them, or null.
  std::byte* read(const Owed& owed, size_t length) noexcept;
  bool send_front() noexcept;

  Endpoint& endpoint_;
  const RegionTable& regions_;
  GpuStage* stage_;
  Fifo<Owed> owed_;
  bool refused_ = false;   ///< From the first bad request on, nothing more is done.
  bool refusing_ = false;  ///< The initiator has yet to be told of the refusal.
};

}  // namespace uctool
