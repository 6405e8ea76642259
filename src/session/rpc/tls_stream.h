#pragma once

#include <memory>

#include "base/clock.h"
#include "session/rpc/byte_stream.h"
#include "session/rpc/key.h"

namespace uctool {

enum class TlsRole : uint8_t { kClient, kServer };

/// TLS 1.3 with the key as its pre-shared secret, so each end proves that it holds the key.
class TlsStream : public ByteStream {
 public:
  static std::unique_ptr<TlsStream> over(Fd socket, TlsRole role, const AuthKey& key);

  /// Takes the handshake as far as it goes without blocking. Returns the poll() events to wait for, or 0
  /// once it is done. Throws a Fault::kCannotStart that says why it failed.
  virtual short shake_hands() = 0;
};

/// A client's stream, with its handshake done.
std::unique_ptr<ByteStream> connect_tls(Fd socket, const AuthKey& key, Duration timeout);

}  // namespace uctool
