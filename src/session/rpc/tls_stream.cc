#include "session/rpc/tls_stream.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "session/rpc/socket.h"

namespace uctool {
namespace {

constexpr std::string_view kKeyedIdentity = "uctool-key";
constexpr std::string_view kOpenIdentity = "uctool-open";
constexpr std::string_view kStranger = "it does not speak uctool's protocol";

SSL_CTX* shared_context() {
  static const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  return context.get();
}

class OpenSslStream final : public TlsStream {
 public:
  OpenSslStream(Fd socket, TlsRole role, const AuthKey& key)
      : socket_(std::move(socket)), identity_(key.open() ? kOpenIdentity : kKeyedIdentity) {
    const std::string material = std::string(identity_) + ":" + key.secret;
    SHA256(reinterpret_cast<const unsigned char*>(material.data()), material.size(), secret_.data());

    ssl_.reset(SSL_new(shared_context()));
    if (!ssl_ || SSL_set_min_proto_version(ssl(), TLS1_3_VERSION) != 1 ||
        SSL_set_ciphersuites(ssl(), "TLS_AES_128_GCM_SHA256") != 1 || SSL_set_fd(ssl(), fd()) != 1) {
      throw Error(Fault::kCannotStart, "OpenSSL cannot set up TLS 1.3");
    }
    SSL_set_app_data(ssl(), this);
    SSL_set_num_tickets(ssl(), 0);
    SSL_set_mode(ssl(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (role == TlsRole::kServer) {
      SSL_set_psk_server_callback(ssl(), find_secret);
      SSL_set_accept_state(ssl());
    } else {
      SSL_set_psk_client_callback(ssl(), offer_secret);
      // No authority is trusted, so a server that answers with a certificate in place of the key fails.
      SSL_set_verify(ssl(), SSL_VERIFY_PEER, nullptr);
      SSL_set_connect_state(ssl());
    }
  }

  short shake_hands() override {
    ERR_clear_error();
    const int result = SSL_do_handshake(ssl());
    if (result == 1) return 0;
    const int error = SSL_get_error(ssl(), result);
    if (error == SSL_ERROR_WANT_READ) return POLLIN;
    if (error == SSL_ERROR_WANT_WRITE) return POLLOUT;
    throw Error(Fault::kCannotStart, explain(ERR_GET_REASON(ERR_peek_error())));
  }

  std::optional<size_t> read(std::span<uint8_t> into) override {
    size_t moved = 0;
    ERR_clear_error();
    const int result = SSL_read_ex(ssl(), into.data(), into.size(), &moved);
    // A record that fails its MAC here, or the other end's alert that one failed there.
    const int reason = ERR_GET_REASON(ERR_peek_error());
    if (reason == SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC || reason == SSL_R_SSLV3_ALERT_BAD_RECORD_MAC)
      throw Error(Fault::kCorrupt, "wrong data on the control connection: bytes were altered on the way");
    return outcome(result, moved);
  }
  std::optional<size_t> write(std::span<const uint8_t> from) override {
    size_t moved = 0;
    ERR_clear_error();
    const int result = SSL_write_ex(ssl(), from.data(), from.size(), &moved);
    return outcome(result, moved);
  }
  int fd() const override { return socket_.get(); }
  std::optional<std::string> local_ip() const override { return local_name(socket_).host; }

 private:
  SSL* ssl() const { return ssl_.get(); }
  static OpenSslStream& of(SSL* ssl) { return *static_cast<OpenSslStream*>(SSL_get_app_data(ssl)); }

  unsigned copy_secret(unsigned char* secret, unsigned room) const {
    if (room < secret_.size()) return 0;
    std::copy(secret_.begin(), secret_.end(), secret);
    return SHA256_DIGEST_LENGTH;
  }

  static unsigned offer_secret(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_room,
                               unsigned char* secret, unsigned room) {
    identity[of(ssl).identity_.copy(identity, identity_room - 1)] = '\0';
    return of(ssl).copy_secret(secret, room);
  }

  static unsigned find_secret(SSL* ssl, const char* identity, unsigned char* secret, unsigned room) {
    of(ssl).other_mode_ =
        identity != of(ssl).identity_ && (identity == kKeyedIdentity || identity == kOpenIdentity);
    return identity == of(ssl).identity_ ? of(ssl).copy_secret(secret, room) : 0;
  }

  std::string explain(int reason) const {
    // A server that does not know the identity has no certificate to fall back on, and says so.
    if (other_mode_ || reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE) return "only one end uses --open";
    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER ||
        reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR) {
      return "the ends have different keys";
    }
    return reason == 0 ? "it closed the connection" : std::string(kStranger);
  }

  std::optional<size_t> outcome(int result, size_t moved) const {
    if (result == 1) return moved;
    const int error = SSL_get_error(ssl(), result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return 0;
    return std::nullopt;
  }

  Fd socket_;
  std::string_view identity_;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> secret_{};
  bool other_mode_ = false;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, SSL_free};
};

}  // namespace

std::unique_ptr<TlsStream> TlsStream::over(Fd socket, TlsRole role, const AuthKey& key) {
  return std::make_unique<OpenSslStream>(std::move(socket), role, key);
}

std::unique_ptr<ByteStream> connect_tls(Fd socket, const AuthKey& key, Duration timeout) {
  const std::string server = remote_name(socket).host;
  const Time deadline = Clock::now() + timeout;
  auto stream = TlsStream::over(std::move(socket), TlsRole::kClient, key);
  try {
    while (const short events = stream->shake_hands()) {
      if (!wait_for_fd(stream->fd(), events, deadline))
        throw Error(Fault::kCannotStart, "it did not answer in time");
    }
  } catch (const Error& error) {
    if (error.fault == Fault::kInterrupted) throw;
    throw Error(error.fault, "no session with " + server + ": " + error.what(),
                error.what() == kStranger ? "give -p the port of `uctool serve`"
                : key.open()
                    ? "this end uses --open"
                    : "this end's key is from " + key.origin + "; a server names its own as it starts");
  }
  return stream;
}

}  // namespace uctool
