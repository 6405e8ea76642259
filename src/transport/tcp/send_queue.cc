#include "transport/tcp/send_queue.h"

namespace uctool::tcp {
namespace {

/// One sendmsg() takes no further loan after this many bytes, so that completions and other sockets are
/// served.
constexpr size_t kBytesPerCall = 1 << 20;

std::array<std::byte, 64 << 10> zeros;  // Not const, which would put them in the executable.

}  // namespace

iovec SendQueue::locate(Loan& loan, const RegionTable& regions) noexcept {
  const Range& rest = loan.rest;
  if (!loan.registered) return {const_cast<std::byte*>(loan.data) + rest.offset, rest.length};
  if (std::byte* data = regions.resolve(rest.token, rest.offset, rest.length, /*write=*/false))
    return {data, rest.length};
  write_head(bytes_.get() + (loan.position - origin_), kRefusal);
  return {zeros.data(), std::min(rest.length, zeros.size())};
}

std::span<iovec> SendQueue::peek(std::span<iovec> out, const RegionTable& regions) noexcept {
  size_t count = 0;
  size_t lent = 0;
  size_t at = begin_;
  for (size_t next = sent_loans_;; ++next) {
    const size_t until = next == loans_.size() ? end_ : loans_[next].position - origin_;
    if (until != at) out[count++] = {bytes_.get() + at, until - at};
    at = until;
    if (next == loans_.size() || lent >= kBytesPerCall || count + 2 > out.size()) break;
    const iovec& entry = out[count++] = locate(loans_[next], regions);
    if (entry.iov_len != loans_[next].rest.length) break;
    lent += entry.iov_len;
  }
  return out.first(count);
}

void SendQueue::consume(size_t bytes) noexcept {
  for (; sent_loans_ != loans_.size(); ++sent_loans_) {
    Loan& loan = loans_[sent_loans_];
    const size_t copied = loan.position - origin_ - begin_;
    if (bytes < copied) break;
    begin_ += copied;
    const size_t lent = std::min(bytes - copied, loan.rest.length);
    bytes -= copied + lent;
    loan.rest.offset += lent;
    loan.rest.length -= lent;
    if (loan.rest.length != 0) break;
  }
  begin_ += bytes;
  if (begin_ < end_ - begin_) return;  // Never move more than was sent.
  if (begin_ != end_) std::memcpy(bytes_.get(), bytes_.get() + begin_, end_ - begin_);
  origin_ += begin_;
  end_ -= std::exchange(begin_, 0);
}

unsigned SendQueue::release_sent() noexcept {
  const auto count = static_cast<unsigned>(sent_loans_);
  for (unsigned i = 0; i < count; ++i) {
    --sent_loans_;
    release(loans_.pop().completion, Status::kOk);
  }
  return count;
}

void SendQueue::abort(Status status) noexcept {
  begin_ = end_ = sent_loans_ = 0;
  while (!loans_.empty()) release(loans_.pop().completion, status);
}

}  // namespace uctool::tcp
