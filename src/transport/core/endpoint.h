#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/error.h"
#include "transport/core/caps.h"
#include "transport/core/iov.h"
#include "transport/core/operation.h"
#include "transport/core/registration.h"
#include "transport/core/status.h"

namespace uctool {

class Iface;

/// Names an active-message handler. The protocol layer owns those from kUserAmIds up.
using AmId = uint8_t;
inline constexpr AmId kUserAmIds = 32;
inline constexpr AmId kAmIds = 40;

/// One connection, with the operations that its transport does natively and within caps().
///
/// Active messages arrive once and in order. Nothing else is ordered without fence(), though gets, and
/// atomics that fetch, complete in the order of their posts. Short and bcopy sends never return kInProgress,
/// so their source may be reused at once. Handlers and completions may post. After a failure every call
/// returns it, and progress() ends each outstanding completion with it.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint();

  /// What the peer passes to its own connect(). An endpoint may be connected to itself.
  virtual Blob address() const = 0;
  virtual void connect(const Blob& peer_address) = 0;

  // clang-format off
  virtual Status put_short(const std::byte* /*data*/, size_t /*length*/, uint64_t /*offset*/, const RemoteKey&) noexcept { return Status::kUnsupported; }
  virtual Status put_bcopy(IovList, uint64_t /*offset*/, const RemoteKey&) noexcept { return Status::kUnsupported; }
  virtual Status put_zcopy(IovList, uint64_t /*offset*/, const RemoteKey&, Completion*) noexcept { return Status::kUnsupported; }
  virtual Status get_bcopy(std::byte* /*data*/, size_t /*length*/, uint64_t /*offset*/, const RemoteKey&, Completion*) noexcept { return Status::kUnsupported; }
  virtual Status get_zcopy(IovList, uint64_t /*offset*/, const RemoteKey&, Completion*) noexcept { return Status::kUnsupported; }
  /// With a null `result` the old value is dropped, and only flush() tells when the operation is done.
  virtual Status atomic(const Atomic&, uint64_t /*offset*/, const RemoteKey&, uint64_t* /*result*/, Completion*) noexcept { return Status::kUnsupported; }
  // clang-format on

  /// The handler sees the header as the first 8 bytes of the message.
  virtual Status am_short(AmId id, uint64_t header, const std::byte* data, size_t length) noexcept = 0;
  virtual Status am_short_iov(AmId id, IovList iov) noexcept = 0;
  virtual Status am_bcopy(AmId id, IovList iov) noexcept = 0;
  /// The header is copied during the call; the handler sees it joined to the payload.
  virtual Status am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept = 0;

  /// Every earlier operation takes effect at the target before any later one.
  virtual void fence() noexcept = 0;
  /// Done when every earlier operation has finished and is visible at the target, which for a message
  /// means that it is queued there. Without a completion, call it until it returns kOk.
  virtual Status flush(Completion* completion) noexcept = 0;

  /// Between cork() and uncork(), posts may be held back to share a doorbell or a system call. Use Batch.
  void cork() noexcept { ++corks_; }
  bool uncork() noexcept { return --corks_ == 0; }
  /// Sends whatever was held back.
  virtual void push() noexcept = 0;

  /// What this connection can do; it may be less than the interface can, once the peer is known.
  const Caps& caps() const noexcept { return caps_; }
  /// Below IfaceConfig::max_endpoints, and unique among the interface's live endpoints.
  uint32_t index() const noexcept { return index_; }

  Status status() const noexcept { return status_; }
  const std::string& failure() const noexcept { return failure_; }
  /// errno, if a call's failure was the cause.
  int failure_code() const noexcept { return failure_code_; }
  Cause cause() const noexcept { return cause_; }
  /// Records the first failure, and returns it.
  [[gnu::cold]] Status fail(Status status, std::string_view reason, int code = 0,
                            Cause cause = Cause::kOther) noexcept;

 protected:
  explicit Endpoint(Iface& iface);

  /// Runs once, inside progress(), after a failure: stop using the caller's buffers and release every
  /// outstanding completion with status().
  virtual void abort() noexcept = 0;
  bool corked() const noexcept { return corks_ != 0; }

  Caps caps_;

 private:
  friend class Iface;

  Status status_ = Status::kOk;
  bool aborted_ = false;
  uint32_t corks_ = 0;
  uint32_t index_;
  Iface& owner_;
  std::string failure_;
  int failure_code_ = 0;
  Cause cause_ = Cause::kOther;
};

/// Lets the posts in its scope go out together. It nests. End or pause it before waiting for anything.
template <class AnyEndpoint>
class Batch {
 public:
  explicit Batch(AnyEndpoint& endpoint) noexcept : endpoint_(endpoint) { endpoint_.cork(); }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    if (open_) close();
  }

  /// Sends what is held back, and runs `work` outside the batch.
  template <class Work>
  void pause(Work work) {
    close();
    work();
    endpoint_.cork();
    open_ = true;
  }

 private:
  [[gnu::always_inline]] void close() noexcept {
    open_ = false;
    if (endpoint_.uncork()) endpoint_.push();
  }

  AnyEndpoint& endpoint_;
  bool open_ = true;
};

}  // namespace uctool
