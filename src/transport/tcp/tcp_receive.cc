#include <fmt/core.h>
#include <sys/socket.h>

#include "transport/tcp/tcp_endpoint.h"

namespace uctool::tcp {
namespace {

/// From this size a payload is read straight into place, though that takes a system call of its own.
constexpr size_t kDirectFrom = 128 << 10;
/// After such a payload another is likely, so the inbox takes only about as much as a header.
constexpr size_t kPeek = kPadding + 64;
/// Reads in one step(), so that a fast sender cannot keep progress() from returning.
constexpr unsigned kMaxReads = 4;

}  // namespace

unsigned TcpEndpoint::receive() noexcept {
  unsigned reads = 0;
  while (readable_ && reads < kMaxReads && !failed(status()) && read_once() != 0) {
    parse();
    ++reads;
  }
  return reads;
}

/// Where the rest of a large payload belongs, if the stream is in the middle of one. A put's key is checked
/// for each read, since its buffer may be deregistered between two.
IovList TcpEndpoint::landing_place(std::span<Iov> out) noexcept {
  const Range& rest = parser_.rest();
  if (rest.length == 0 || parser_.latest_payload() < kDirectFrom) return {};
  if (!parser_.putting()) return awaited_.front().into.peek(rest.length, out);
  out[0] = {iface_.regions().resolve(rest.token, rest.offset, rest.length, /*write=*/true), rest.length};
  return out.first(refused_ || out[0].data == nullptr ? 0 : 1);
}

size_t TcpEndpoint::read_once() noexcept {
  std::array<Iov, kMaxIov> pieces;
  const IovList direct = landing_place(pieces);
  const size_t direct_length = total_length(direct);
  std::array<iovec, kMaxIov + 1> entries;
  size_t count = 0;
  for (const Iov& piece : direct) entries[count++] = {piece.data, piece.length};
  const size_t room = parser_.latest_payload() >= kDirectFrom && !refused_ ? kPeek : kInboxSize - inbox_end_;
  entries[count++] = {inbox_.get() + inbox_end_, room};

  msghdr message{nullptr, 0, entries.data(), count, nullptr, 0, 0};
  const ssize_t result =
      count == 1 ? recv(socket_.get(), entries[0].iov_base, room, 0) : recvmsg(socket_.get(), &message, 0);
  if (result <= 0) {
    readable_ = result < 0 && errno == EINTR;
    if (result == 0 || !would_block(errno)) on_closed(result == 0 ? 0 : errno);
    return 0;
  }
  ++iface_.receive_calls_;
  const auto got = static_cast<size_t>(result);
  readable_ = closing_ || got == direct_length + room;  // A short read has emptied the socket.
  const size_t placed = std::min(got, direct_length);
  if (placed != 0 && !parser_.putting()) awaited_.front().into.skip(placed);
  parser_.skip(placed);
  inbox_end_ += got - placed;
  return got;
}

void TcpEndpoint::parse() noexcept {
  inbox_begin_ += parser_.parse(inbox_.get() + inbox_begin_, inbox_end_ - inbox_begin_, *this);
  if (parser_.damage() != nullptr) reject(parser_.damage());
  // A message must be whole and in one piece. Its start is moved only if its end might not fit.
  const size_t kept = inbox_end_ - inbox_begin_;
  if (kept > kAccessHeader && inbox_begin_ + sizeof(Head) + kMaxMessage + kPeek <= kInboxSize) return;
  if (kept != 0) std::memmove(inbox_.get(), inbox_.get() + inbox_begin_, kept);
  inbox_begin_ = 0;
  inbox_end_ = kept;
}

inline bool TcpEndpoint::on_message(AmId id, const std::byte* data, size_t length) noexcept {
  if (!refused_) iface_.deliver(id, *this, {data, length, 0, length});
  return !failed(status());
}

inline bool TcpEndpoint::on_put(const Range& rest, const std::byte* data, size_t length) noexcept {
  std::byte* to = iface_.regions().resolve(rest.token, rest.offset, rest.length, /*write=*/true);
  if (to == nullptr || refused_) [[unlikely]] {
    refuse();
  } else {
    copy_bytes(to, data, length);
  }
  return true;
}

inline bool TcpEndpoint::on_data(const Range& rest, const std::byte* data, size_t length) noexcept {
  if (awaited_.empty() || awaited_.front().into.left() != rest.length)
    return reject("it brings bytes that no get asked for");
  awaited_.front().into.write(data, length);
  return true;
}

inline bool TcpEndpoint::on_get(const Range& range) noexcept {
  if (iface_.regions().resolve(range.token, range.offset, range.length, /*write=*/false) == nullptr) refuse();
  return owe(range);
}

inline bool TcpEndpoint::on_signal(Code code) noexcept {
  if (code == kPad) return true;
  if (code == kFlush) return owe({});
  if (code == kRefusal) {
    (void)fail(Status::kRemoteAccess, "the target refused a key, its rights or its bounds");
    return false;
  }
  if (awaited_.empty() || awaited_.front().into.left() != 0) return reject("it ends no get or flush");
  if (queue_.releasable()) queue_.release_sent();  // What came before a flush ends before it.
  const Awaited done = awaited_.pop();
  if (done.get && --gets_ == 0) fenced_ = false;
  release(done.completion, Status::kOk);
  return !failed(status());
}

bool TcpEndpoint::owe(const Range& range) noexcept {
  if (refused_) return true;
  if (owed_.size() >= own_.depth) return reject("it asks for more answers than the depth allows");
  owed_.push({range, kDone});
  return true;
}

void TcpEndpoint::refuse() noexcept {
  if (!std::exchange(refused_, true)) owed_.push({{}, kRefusal});
}

bool TcpEndpoint::reject(const char* reason) noexcept {
  (void)fail(Status::kCorrupt, fmt::format("a tcp frame arrived with a damaged header: {}", reason));
  return false;
}

/// As on a NIC, a peer that goes away in good order is a failure only once something needs it.
void TcpEndpoint::on_closed(int error) noexcept {
  closed_ = true;
  readable_ = writable_ = false;
  iface_.unwatch(*this);
  const bool cut_short = error != 0 || inbox_begin_ != inbox_end_ || parser_.rest().length != 0;
  if (awaited_.empty() && queue_.empty() && (refused_ || !cut_short)) return;
  (void)fail(Status::kPeerLost, error == 0 ? "the peer closed the tcp data connection"
                                           : "the tcp data connection broke: " + explain(error));
}

}  // namespace uctool::tcp
