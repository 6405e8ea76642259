#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/fd.h"

namespace uctool {

/// A two-way stream that never blocks.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Both return the bytes moved, 0 if none can be now, and nothing once the stream has ended.
  virtual std::optional<size_t> read(std::span<uint8_t> into) = 0;
  virtual std::optional<size_t> write(std::span<const uint8_t> from) = 0;
  /// What to poll for input.
  virtual int fd() const = 0;
  /// This end's IP address, if the stream has one.
  virtual std::optional<std::string> local_ip() const { return std::nullopt; }
};

/// For descriptors that nobody else can reach: a socket pair to a child, or standard input and output.
std::unique_ptr<ByteStream> plain_stream(Fd in, Fd out, std::optional<std::string> local_ip = {});
std::unique_ptr<ByteStream> plain_stream(Fd socket);

}  // namespace uctool
