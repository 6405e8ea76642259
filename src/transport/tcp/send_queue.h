#pragma once

#include <sys/uio.h>

#include <memory>
#include <span>

#include "base/fifo.h"
#include "transport/tcp/frame.h"

namespace uctool::tcp {

/// The bytes that a socket has yet to take: copied bytes, and between them loans, which are zcopy payloads
/// that stay in the caller's buffer.
class SendQueue {
 public:
  static constexpr size_t kCapacity = 128 << 10;
  static constexpr size_t kMaxLoans = 256;

  /// Whether so many copied bytes and so many loans can be added.
  bool fits(size_t bytes, size_t loans) const noexcept {
    return bytes <= kCapacity - end_ && (loans == 0 || loans <= kMaxLoans - loans_.size());
  }
  /// Room for copied bytes, which the caller fills.
  std::byte* append(size_t bytes) noexcept { return bytes_.get() + std::exchange(end_, end_ + bytes); }
  /// Adds the caller's bytes in place, as one loan. `completion` is released once they are sent.
  void lend(Iov iov, Completion* completion) noexcept {
    loans_.push({origin_ + end_, iov.data, {0, 0, iov.length}, completion, false});
  }
  /// Adds registered bytes in place, as one loan. A kDone must follow. If they are deregistered before they
  /// are sent, zeros go instead, and a kRefusal takes the place of the kDone.
  void lend(const Range& range) noexcept { loans_.push({origin_ + end_, nullptr, range, nullptr, true}); }

  /// Whether everything is sent.
  bool empty() const noexcept { return begin_ == end_ && sent_loans_ == loans_.size(); }
  /// Whether release_sent() has any loan to end.
  bool releasable() const noexcept { return sent_loans_ != 0; }

  /// The next bytes, in as many entries of `out` as one system call should take.
  std::span<iovec> peek(std::span<iovec> out, const RegionTable& regions) noexcept;
  /// Drops bytes that the socket took.
  void consume(size_t bytes) noexcept;
  /// Ends the loans that are sent, and returns how many. Their callbacks may add to the queue.
  unsigned release_sent() noexcept;
  /// Drops everything, and ends every loan with `status`.
  void abort(Status status) noexcept;

 private:
  struct Loan {
    uint64_t position;  ///< How many bytes were ever copied before it.
    const std::byte* data;
    Range rest;
    Completion* completion;
    bool registered;
  };

  iovec locate(Loan& loan, const RegionTable& regions) noexcept;

  /// Not zeroed, so that pages which are never used cost no memory.
  std::unique_ptr<std::byte[]> bytes_ = std::make_unique_for_overwrite<std::byte[]>(kCapacity);
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t origin_ = 0;  ///< The position of the first byte of `bytes_`.
  Fifo<Loan> loans_{kMaxLoans};
  size_t sent_loans_ = 0;
};

}  // namespace uctool::tcp
