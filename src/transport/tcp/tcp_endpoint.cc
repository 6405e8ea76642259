#include "transport/tcp/tcp_endpoint.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "transport/tcp/tcp.h"

namespace uctool::tcp {
namespace {

/// A failed endpoint keeps its socket open for this many health checks, so that the peer hears the cause on
/// the control channel before it sees the effect.
constexpr unsigned kChecksBeforeHangUp = 25;

}  // namespace

TcpEndpoint::TcpEndpoint(TcpIface& iface)
    : Endpoint(iface),
      iface_(iface),
      coalesce_(iface.config().settings.enabled(kTcpCoalesce)),
      awaited_(iface.config().tx_depth),
      window_(iface.config().tx_depth),
      owed_(iface.config().tx_depth + 1),
      inbox_(std::make_unique_for_overwrite<std::byte[]>(kInboxSize)),
      own_{iface.sockets_.own(), 0, iface.config().tx_depth, {random_word(), random_word()}} {
  // An end that does not trust its peer opens no connection, so it cannot be aimed at a third party.
  if (!iface.config().path.only_peer.empty()) own_.waits = 1;
  iface_.listener_.expect(own_.token);
}

TcpEndpoint::~TcpEndpoint() {
  end_handshake();
  iface_.unwatch(*this);
  std::erase(iface_.awake_, this);
  iface_.retired_.add(socket_);
}

Blob TcpEndpoint::address() const {
  address_given_ = true;
  return to_blob(own_);
}

void TcpEndpoint::connect(const Blob& peer_address) {
  const auto peer = from_blob<Address>(peer_address);
  if (handshake_ || socket_) throw Error(Fault::kBroke, "the endpoint is already connected");
  // The end that gets its peer's address first is the server. The client dials, as firewalls allow.
  if (!address_given_) own_.waits = 1;
  window_ = std::clamp<size_t>(peer.depth, 1, window_);
  if (!handshake_.emplace(iface_.sockets_, iface_.listener_, own_, peer).dials()) ++iface_.answering_;
  if (handshake_->dials()) shake_hands();
  if (failed(status())) throw unless_shortage({Fault::kCannotStart, failure()}, failure_code());
  wake();
}

unsigned TcpEndpoint::shake_hands() noexcept {
  socket_ = handshake_->step();
  if (!handshake_->failure().empty())
    (void)fail(Status::kPeerLost, handshake_->failure(), handshake_->failure_code());
  if (!socket_) return 0;
  end_handshake();
  iface_.watch(*this);
  readable_ = writable_ = true;
  return 1;
}

void TcpEndpoint::end_handshake() noexcept {
  if (handshake_ && !handshake_->dials()) --iface_.answering_;
  handshake_.reset();
  iface_.listener_.forget(own_.token);
}

Status TcpEndpoint::put_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                              Completion* completion) noexcept {
  const size_t length = total_length(iov);
  if (length > kMaxTransfer || iov.size() > kMaxIov) return Status::kInvalid;
  const size_t pad = padding(length);
  if (const Status status = admit(pad + kAccessHeader, iov.size()); status != Status::kOk) return status;
  write_access(write_padding(queue_.append(pad + kAccessHeader), pad), kPut, length, key.token, offset);
  return post_loans(iov, completion);
}

Status TcpEndpoint::am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept {
  const size_t length = header.length + total_length(iov);
  if (id >= kAmIds || header.length > kMaxAmHeader || length > kMaxMessage || iov.size() > kMaxIov)
    return Status::kInvalid;
  const size_t pad = padding(length);
  const size_t copied = pad + sizeof(Head) + header.length;
  if (const Status status = admit(copied, iov.size()); status != Status::kOk) return status;
  copy_bytes(write_head(write_padding(queue_.append(copied), pad), id, length), header.data, header.length);
  return post_loans(iov, completion);
}

Status TcpEndpoint::post_loans(IovList iov, Completion* completion) noexcept {
  for (const Iov& entry : iov) queue_.lend(entry, &entry == &iov.back() ? completion : nullptr);
  unconfirmed_ = true;
  posted();
  return iov.empty() ? Status::kOk : hold(completion);
}

Status TcpEndpoint::get_zcopy(IovList iov, uint64_t offset, const RemoteKey& key,
                              Completion* completion) noexcept {
  const size_t length = total_length(iov);
  if (length > kMaxTransfer || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(kAccessHeader, 0); status != Status::kOk) return status;
  if (awaited_.size() >= window_) return Status::kNoResource;
  write_access(queue_.append(kAccessHeader), kGet, length, key.token, offset);
  ++gets_;
  return await({IovCursor(iov), completion, /*get=*/true});
}

Status TcpEndpoint::await(const Awaited& awaited) noexcept {
  awaited_.push(awaited);
  unconfirmed_ = false;  // Requests are served in order, so this one's answer confirms all before it.
  posted();
  return hold(awaited.completion);
}

void TcpEndpoint::fence() noexcept { fenced_ = gets_ != 0; }

Status TcpEndpoint::flush(Completion* completion) noexcept {
  push();
  if (failed(status())) return status();
  if (!unconfirmed_ && awaited_.empty() && !handshake_) return Status::kOk;
  if (!unconfirmed_ && completion == nullptr) return Status::kInProgress;
  if (awaited_.size() >= window_ || !has_room(sizeof(Head), 0))
    return completion != nullptr ? Status::kNoResource : Status::kInProgress;
  write_head(queue_.append(sizeof(Head)), kFlush);
  const Status status = await({{}, completion, /*get=*/false});
  if (corked()) push();
  return status;
}

Status TcpEndpoint::make_room(size_t bytes, size_t loans) noexcept {
  push();
  if (failed(status())) return status();
  return !fenced_ && has_room(bytes, loans) ? Status::kOk : Status::kNoResource;
}

void TcpEndpoint::push() noexcept {
  transmit();
  if (busy()) wake();
}

bool TcpEndpoint::transmit() noexcept {
  if (queue_.empty() || failed(status())) return false;
  if (closed_) on_closed(0);
  if (!writable_) return false;
  std::array<iovec, 2 * SendQueue::kMaxLoans + 1> entries;
  const std::span<iovec> next = queue_.peek(entries, iface_.regions());
  const msghdr message{nullptr, 0, next.data(), next.size(), nullptr, 0, 0};
  // MSG_EOR keeps the kernel from joining this write to the next in one segment.
  const int flags = MSG_NOSIGNAL | (coalesce_ ? 0 : MSG_EOR);
  const ssize_t sent = next.size() == 1 ? send(socket_.get(), next[0].iov_base, next[0].iov_len, flags)
                                        : sendmsg(socket_.get(), &message, flags);
  if (sent < 0) {
    writable_ = errno == EINTR;
    if (!would_block(errno)) on_closed(errno);
    return false;
  }
  ++iface_.send_calls_;
  queue_.consume(static_cast<size_t>(sent));
  return true;
}

bool TcpEndpoint::queue_answer(const Owed& owed) noexcept {
  const Range& range = owed.range;
  const bool lends = range.length >= kLendFrom;
  const size_t pad = padding(range.length);
  if (!has_room(2 * sizeof(Head) + (lends ? pad : range.length), lends ? 1 : 0)) return false;
  Code last = owed.last;
  if (lends) {
    write_head(write_padding(queue_.append(pad + sizeof(Head)), pad), kData, range.length);
    queue_.lend(range);
  } else if (range.length != 0) {
    // The buffer may have been deregistered since the request was checked.
    const std::byte* from =
        iface_.regions().resolve(range.token, range.offset, range.length, /*write=*/false);
    if (from == nullptr) {
      last = kRefusal;
    } else {
      copy_bytes(write_head(queue_.append(sizeof(Head) + range.length), kData, range.length), from,
                 range.length);
    }
  }
  write_head(queue_.append(sizeof(Head)), last);
  return true;
}

unsigned TcpEndpoint::answer() noexcept {
  unsigned events = 0;
  for (; !owed_.empty() && queue_answer(owed_.front()); ++events) {
    owed_.pop();
    if (!coalesce_) transmit();
  }
  return events;
}

void TcpEndpoint::notify(uint32_t events) noexcept {
  closing_ |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
  readable_ |= closing_ || (events & EPOLLIN) != 0;
  writable_ |= closing_ || (events & EPOLLOUT) != 0;
  wake();
}

unsigned TcpEndpoint::step() noexcept {
  if (failed(status())) return 0;
  unsigned events = handshake_ ? shake_hands() : 0;
  cork();  // What handlers and completions post goes out with the answers.
  if (readable_) events += receive();
  events += answer();
  uncork();
  if (transmit()) ++events;
  if (queue_.releasable()) events += queue_.release_sent();
  // Answers take the room that was just made, ahead of this end's own posts.
  return owed_.empty() ? events : events + answer();
}

bool TcpEndpoint::busy() const noexcept {
  if (failed(status())) return false;
  return handshake_ || readable_ || queue_.releasable() || (writable_ && !(queue_.empty() && owed_.empty()));
}

void TcpEndpoint::wake() noexcept {
  if (!std::exchange(awake_, true)) iface_.awake_.push_back(this);
}

bool TcpEndpoint::doze() noexcept {
  awake_ = busy();
  return !awake_;
}

void TcpEndpoint::abort() noexcept {
  end_handshake();
  iface_.unwatch(*this);
  queue_.abort(status());
  while (!awaited_.empty()) release(awaited_.pop().completion, status());
}

void TcpEndpoint::hang_up_if_failed() noexcept {
  if (failed(status()) && ++checks_since_failure_ == kChecksBeforeHangUp) shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace uctool::tcp
