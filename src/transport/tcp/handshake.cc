#include "transport/tcp/handshake.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/error.h"

namespace uctool::tcp {
namespace {

/// Room for silent connections, beyond one for each endpoint. The oldest gives way to a new one.
constexpr size_t kSpareCallers = 64;
/// The listener may evict a genuine connection whose token is slow to come, so the dialling end retries.
constexpr unsigned kMaxAttempts = 8;

/// Unless an end has asked to wait, the lower address dials, so two hosts always connect the same way.
bool should_dial(const Address& own, const Address& peer) {
  if (own.token == peer.token) return true;
  if (own.waits != 0 || peer.waits != 0) return own.waits == 0;
  return std::tie(own.place.ip, own.token) <= std::tie(peer.place.ip, peer.token);
}

}  // namespace

int Caller::read_token() noexcept {
  const ssize_t got =
      recv(socket.get(), reinterpret_cast<std::byte*>(&token) + received, sizeof token - received, 0);
  if (got <= 0) return got == 0 ? ECONNRESET : would_block(errno) ? EAGAIN : errno;
  received += static_cast<size_t>(got);
  return received == sizeof token ? 0 : EAGAIN;
}

Listener::Listener(Fd socket, size_t max_endpoints)
    : socket_(std::move(socket)), max_callers_(max_endpoints + kSpareCallers) {
  callers_.reserve(max_callers_);
}

Fd Listener::claim(const Token& token) noexcept {
  const auto entry = expected_.find(token);
  if (entry == expected_.end() || !entry->second) return {};
  return std::move(expected_.extract(entry).mapped());
}

bool Listener::hear(Caller& caller) noexcept {
  const int error = caller.read_token();
  if (error == EAGAIN) return false;
  const auto entry = error == 0 ? expected_.find(caller.token) : expected_.end();
  if (entry != expected_.end() && !entry->second) {
    entry->second = std::move(caller.socket);
  } else {
    ++strangers_;
  }
  return true;
}

void Listener::drop_oldest() noexcept {
  callers_.erase(callers_.begin());
  ++strangers_;
}

void Listener::poll() noexcept {
  std::erase_if(callers_, [this](Caller& caller) { return hear(caller); });
  shortage_ = 0;
  for (size_t i = 0; i < max_callers_; ++i) {  // Bounded, or a flood would keep progress() here.
    Caller caller{Fd(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC))};
    if (!caller.socket) {
      if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM) return;
      if (callers_.empty()) {
        shortage_ = errno;
        return;
      }
      drop_oldest();
    } else if (!hear(caller)) {
      if (callers_.size() == max_callers_) drop_oldest();
      callers_.push_back(std::move(caller));
    }
  }
}

Handshake::Handshake(const Sockets& sockets, Listener& listener, const Address& own, const Address& peer)
    : sockets_(sockets),
      listener_(listener),
      own_token_(own.token),
      peer_(peer),
      dials_(should_dial(own, peer)) {
  if (own.place.ipv4() != peer.place.ipv4()) {
    throw Error(Fault::kCannotStart,
                fmt::format("tcp cannot join {} to {}: one is IPv4 and the other IPv6", own.place.text(),
                            peer.place.text()),
                "pick network interfaces that have an address of the same family");
  }
  if (dials_) listener_.forget(own_token_);
}

/// Returns 0 or errno. An empty socket takes so few bytes whole or not at all.
int Handshake::send_token(const Fd& socket) const noexcept {
  return send(socket.get(), &peer_.token, sizeof peer_.token, MSG_NOSIGNAL) < 0 ? errno : 0;
}

Fd Handshake::dial() noexcept {
  int error = 0;
  if (!call_.socket) {
    ++attempts_;
    call_.socket = sockets_.dial(peer_.token == own_token_ ? nullptr : &peer_.place, error);
  }
  if (error == 0 && !introduced_) error = send_token(call_.socket);
  introduced_ |= error == 0;
  if (error == 0) error = call_.read_token();
  if (would_block(error)) return {};
  if (error == 0 && call_.token == own_token_) return std::move(call_.socket);
  if ((error != ECONNRESET && error != EPIPE) || attempts_ == kMaxAttempts) {
    failure_code_ = error;
    failure_ = fmt::format("the tcp data connection to {} was not made: {}", peer_.place.text(),
                           error == 0 ? "what answered there is no part of this run" : explain(error));
  }
  call_ = {};
  introduced_ = false;
  return {};
}

Fd Handshake::answer() noexcept {
  Fd socket = listener_.claim(own_token_);
  const int error = socket ? send_token(socket) : listener_.shortage();
  if (error == 0) return socket;
  failure_code_ = error;
  failure_ = "accepting a tcp data connection failed: " + explain(error);
  return {};
}

}  // namespace uctool::tcp
