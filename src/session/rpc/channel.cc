#include "session/rpc/channel.h"

#include <array>

namespace uctool {
namespace {

constexpr size_t kPrefix = sizeof(uint32_t);

}  // namespace

void Channel::send(const Blob& message) {
  Blob& queue = stream_ ? out_ : in_;
  if (queue.size() + message.size() > 2 * kMaxMessage)
    throw Error(Fault::kBroke, "the peer is not reading its messages");
  const Blob prefix = to_blob(static_cast<uint32_t>(message.size()));
  queue.insert(queue.end(), prefix.begin(), prefix.end());
  queue.insert(queue.end(), message.begin(), message.end());
  write_queued();
}

void Channel::write_queued() {
  while (!out_.empty()) {
    // If the stream has ended, the reading side will say so, after any last words from the peer.
    const size_t written = stream_->write(out_).value_or(out_.size());
    if (written == 0) return;
    out_.erase(out_.begin(), out_.begin() + static_cast<ptrdiff_t>(written));
  }
}

std::optional<Blob> Channel::take_message() {
  if (in_.size() < kPrefix) return std::nullopt;
  const size_t length = load<uint32_t>(in_.data());
  if (length > kMaxMessage)
    throw Error(Fault::kBroke, "the peer sent something that is not a control message");
  if (in_.size() < kPrefix + length) return std::nullopt;
  const auto end = in_.begin() + static_cast<ptrdiff_t>(kPrefix + length);
  Blob message(in_.begin() + kPrefix, end);
  in_.erase(in_.begin(), end);
  return message;
}

std::optional<Blob> Channel::receive() {
  write_queued();
  while (true) {
    if (std::optional<Blob> message = take_message()) return message;
    if (!stream_ || ended_) return std::nullopt;
    std::array<uint8_t, 4096> chunk;
    const std::optional<size_t> got = stream_->read(chunk);
    ended_ = !got;
    if (got.value_or(0) == 0) return std::nullopt;
    in_.insert(in_.end(), chunk.begin(), chunk.begin() + static_cast<ptrdiff_t>(*got));
  }
}

}  // namespace uctool
