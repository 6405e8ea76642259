#include <fcntl.h>

#include "base/error.h"
#include "session/rpc/byte_stream.h"

namespace uctool {
namespace {

class PlainStream final : public ByteStream {
 public:
  PlainStream(Fd in, Fd out, std::optional<std::string> ip)
      : in_(std::move(in)), out_(std::move(out)), ip_(std::move(ip)) {
    for (const int fd : {in_.get(), out_.get()}) check_system(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
  }

  std::optional<size_t> read(std::span<uint8_t> into) override {
    return outcome(::read(in_.get(), into.data(), into.size()));
  }
  std::optional<size_t> write(std::span<const uint8_t> from) override {
    return outcome(::write(out_.get(), from.data(), from.size()));
  }
  int fd() const override { return in_.get(); }
  std::optional<std::string> local_ip() const override { return ip_; }

 private:
  static std::optional<size_t> outcome(ssize_t result) {
    if (result > 0) return static_cast<size_t>(result);
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    return std::nullopt;
  }

  Fd in_;
  Fd out_;
  std::optional<std::string> ip_;
};

}  // namespace

std::unique_ptr<ByteStream> plain_stream(Fd in, Fd out, std::optional<std::string> local_ip) {
  return std::make_unique<PlainStream>(std::move(in), std::move(out), std::move(local_ip));
}

std::unique_ptr<ByteStream> plain_stream(Fd socket) {
  Fd out(check_system(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0), "fcntl"));
  return plain_stream(std::move(socket), std::move(out));
}

}  // namespace uctool
