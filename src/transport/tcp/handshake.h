#pragma once

#include <map>
#include <vector>

#include "transport/tcp/sockets.h"

// A data connection starts with each end sending the other's token, which it has from the control channel.
// The end that dials goes first.
namespace uctool::tcp {

using Token = std::array<uint64_t, 2>;

/// A socket whose other end has yet to send a whole token.
struct Caller {
  Fd socket;
  Token token{};
  size_t received = 0;

  /// Returns 0 once the token is whole, EAGAIN until then, or why it never will be.
  int read_token() noexcept;
};

/// The data port. It keeps the connections that bring an expected token, and closes all others.
class Listener {
 public:
  Listener(Fd socket, size_t max_endpoints);

  void expect(const Token& token) { expected_[token]; }
  void forget(const Token& token) noexcept { expected_.erase(token); }
  /// The connection that brought a token, if one has. No other is then taken for it.
  Fd claim(const Token& token) noexcept;

  void poll() noexcept;
  /// errno, if the last poll() could not accept for want of descriptors or memory.
  int shortage() const noexcept { return shortage_; }
  uint64_t strangers() const noexcept { return strangers_; }

 private:
  /// Reads from a caller. True once it has been accepted or rejected.
  bool hear(Caller& caller) noexcept;
  void drop_oldest() noexcept;

  Fd socket_;
  size_t max_callers_;
  std::vector<Caller> callers_;
  std::map<Token, Fd> expected_;
  int shortage_ = 0;
  uint64_t strangers_ = 0;
};

/// What an endpoint's peer needs to reach it.
struct Address {
  Place place;
  uint16_t waits = 0;  ///< Set if the endpoint never dials.
  uint32_t depth = 0;  ///< How many gets and flushes it lets stand unanswered.
  Token token{};
};

/// Brings about one connection, a step at a time and with no waiting.
class Handshake {
 public:
  Handshake(const Sockets& sockets, Listener& listener, const Address& own, const Address& peer);

  /// Returns the socket once both tokens have been checked; until then it is not open.
  Fd step() noexcept { return dials_ ? dial() : answer(); }
  bool dials() const noexcept { return dials_; }
  /// Empty, or why there will be no connection.
  const std::string& failure() const noexcept { return failure_; }
  int failure_code() const noexcept { return failure_code_; }

 private:
  Fd dial() noexcept;
  Fd answer() noexcept;
  int send_token(const Fd& socket) const noexcept;

  const Sockets& sockets_;
  Listener& listener_;
  Token own_token_;
  Address peer_;
  bool dials_;
  Caller call_;
  bool introduced_ = false;
  unsigned attempts_ = 0;
  std::string failure_;
  int failure_code_ = 0;
};

}  // namespace uctool::tcp
