#pragma once

#include <memory>
#include <optional>

#include "base/bytes.h"
#include "session/rpc/byte_stream.h"

namespace uctool {

/// Whole messages over a stream, each after its 32-bit length. It never blocks.
class Channel {
 public:
  static constexpr size_t kMaxMessage = 4 << 20;

  /// With no stream, what is sent is received.
  explicit Channel(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {}

  /// What the stream cannot take now goes with a later call.
  void send(const Blob& message);
  /// Throws a Fault::kBroke for a message past the limit.
  std::optional<Blob> receive();

  /// True once the stream has ended and receive() has nothing left.
  bool ended() const { return ended_; }
  /// Whether some of what was sent still waits for the stream.
  bool backlogged() const { return !out_.empty(); }
  bool loopback() const { return !stream_; }
  std::optional<std::string> local_ip() const { return stream_ ? stream_->local_ip() : std::nullopt; }
  int fd() const { return stream_ ? stream_->fd() : -1; }

 private:
  void write_queued();
  std::optional<Blob> take_message();

  std::unique_ptr<ByteStream> stream_;
  Blob in_;
  Blob out_;
  bool ended_ = false;
};

}  // namespace uctool
