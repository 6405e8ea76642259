#pragma once

#include <array>
#include <memory>
#include <optional>

#include "transport/core/iface.h"
#include "transport/protocol/cswap_loop.h"
#include "transport/protocol/message_rma.h"

namespace uctool {

class Worker;

/// An endpoint with every operation at every size: it fragments what is too long and emulates what the
/// transport lacks. It also cuts operations at the edges of chunks. The contract is the endpoint's, with
/// these differences:
///  - Any layout may return kInProgress, and then keeps its buffers until the completion fires.
///  - One operation may raise a completion's count by more than one.
///  - A key must outlive the operations that use it. A scatter list has at most kMaxIov entries.
class Connection {
 public:
  /// The longest header that send() takes.
  static constexpr size_t kMaxHeader = wire::kMaxHeader - sizeof(wire::Fragment);

  explicit Connection(Worker& worker);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  Status put(Layout, IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept;
  Status get(Layout, IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept;
  /// The header, which may be empty, is copied during the call.
  Status send(Layout, AmId, Iov header, IovList, Completion*) noexcept;
  Status atomic(const Atomic&, uint64_t offset, const RemoteKey&, uint64_t* result, Completion*) noexcept;

  void fence() noexcept { fence_owed_ = true; }
  Status flush(Completion* completion) noexcept;

  /// Whether the transport does the transfer without emulation, in fragments if need be.
  bool native(Transfer transfer, Layout layout, size_t size) const noexcept;
  /// Whether one endpoint call does the operation, with any of the registrations and keys that are alive now.
  bool direct(Transfer transfer, Layout layout, size_t size) const noexcept {
    const bool keyless = transfer == Transfer::kAm && layout != Layout::kZcopy;
    return caps().native(transfer, layout) && size <= caps().limit(transfer, layout) &&
           (keyless || !regions_.chunked());
  }
  bool direct(AtomicOp op, size_t bytes) const noexcept {
    return caps().native(op, bytes) && !regions_.chunked();
  }

  Endpoint& endpoint() const noexcept { return *endpoint_; }
  const Caps& caps() const noexcept { return endpoint_->caps(); }

 private:
  friend class Worker;

  /// A transfer that needs more than one endpoint call.
  struct FragmentedOp {
    Transfer transfer;
    Layout layout;
    IovCursor cursor;
    uint64_t offset;  ///< In the remote buffer, or in the message.
    const RemoteKey* key;
    Completion* completion;
    AmId id = 0;
    size_t total = 0;
    size_t header_length = 0;  ///< 0 once the first fragment has taken it.
    std::array<std::byte, kMaxHeader> header{};
  };

  Status admit() noexcept;
  bool settle() noexcept;
  bool single(Transfer, Layout, IovList, size_t extra) const noexcept;
  Layout carrier(Layout wanted) const noexcept;
  Status start(const FragmentedOp& op) noexcept;
  /// Posts fragments until all are posted or the endpoint refuses one.
  Status run(FragmentedOp& op, unsigned& posted) noexcept;
  /// The next bytes of `op`, as many as one endpoint call takes.
  IovList next_piece(const FragmentedOp& op, Transfer via, Layout layout, size_t max_bytes,
                     std::array<Iov, kMaxIov>& entries) const noexcept;
  Status post_fragment(FragmentedOp& op) noexcept;
  /// A fragment of an emulated put, where the source may be GPU memory.
  Status post_staged_fragment(FragmentedOp& op) noexcept;
  Status post_message_fragment(FragmentedOp& op) noexcept;

  /// Continues fragmented and emulated operations, and sends owed replies. Returns the number of events.
  unsigned advance() noexcept;
  bool busy() const noexcept { return fragmented_ || loop_.busy() || client_.waiting() || server_.owing(); }
  /// Has the worker call advance() until busy() is false.
  void wake() noexcept;

  Worker& worker_;
  const RegionTable& regions_;
  std::unique_ptr<Endpoint> endpoint_;
  GpuStage* stage_;  ///< Holds writes only inside progress(): advance() drains it.
  bool fence_owed_ = false;
  bool awake_ = false;
  std::optional<FragmentedOp> fragmented_;
  CswapLoop loop_;
  RmaClient client_;
  RmaServer server_;
};

}  // namespace uctool
