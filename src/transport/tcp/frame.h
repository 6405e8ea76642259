#pragma once

#include "transport/protocol/wire.h"

// The frames that a data connection carries after the handshake.
namespace uctool::tcp {

inline constexpr size_t kMaxMessage = 64 << 10;
inline constexpr size_t kMaxTransfer = 8 << 20;
inline constexpr size_t kPadding = 64;

/// The kind of a frame. Those below kAmIds are active messages, and their bytes follow.
enum Code : uint8_t {
  kPut = 0x80,  ///< A Target and the bytes follow.
  kGet,         ///< A Target follows.
  kFlush,       ///< Asks for a kDone.
  kData,        ///< The bytes of the oldest unanswered get follow.
  kDone,        ///< Answers the oldest unanswered get or flush.
  kRefusal,     ///< A key, its rights or its bounds were wrong. No later request is served.
  kPad,         ///< Padding, which the reader skips.
};

/// Starts every frame. It has a check of its own, so damage never leaves a reader waiting for more.
struct Head {
  uint32_t length_and_code;
  uint32_t check;

  size_t length() const noexcept { return length_and_code >> 8; }
  uint8_t code() const noexcept { return static_cast<uint8_t>(length_and_code); }
};

struct [[gnu::packed]] Target {
  uint64_t token;
  uint64_t offset;
  uint32_t check;
};

inline constexpr size_t kAccessHeader = sizeof(Head) + sizeof(Target);

/// This and write_access() return the end of what they wrote.
[[gnu::always_inline]] inline std::byte* write_head(std::byte* to, uint8_t code, size_t length = 0) noexcept {
  store(to, wire::sealed(Head{static_cast<uint32_t>(length << 8 | code), 0}));
  return to + sizeof(Head);
}

[[gnu::always_inline]] inline std::byte* write_access(std::byte* to, Code code, size_t length, uint64_t token,
                                                      uint64_t offset) noexcept {
  store(write_head(to, code, length), wire::sealed(Target{token, offset, 0}));
  return to + kAccessHeader;
}

/// How many bytes of kPad go before a frame. On AMD CPUs the kernel copies several times slower to a place
/// that is 1 to 63 bytes further into its page than the source is, which a bare header would bring about.
constexpr size_t padding(size_t payload) { return payload < (32 << 10) ? 0 : kPadding; }

inline std::byte* write_padding(std::byte* to, size_t bytes) noexcept {
  for (const std::byte* end = to + bytes; to != end;) to = write_head(to, kPad);
  return to;
}

/// What is left of an access to registered memory. For the bytes of a get only `length` is known.
struct Range {
  uint64_t token = 0;
  uint64_t offset = 0;
  size_t length = 0;
};

/// Cuts a byte stream into frames, however it was split. It tells a sink of each, and stops when the sink
/// returns false:
///   on_message(id, data, length)   a whole active message
///   on_put(rest, data, length)     the first `length` bytes of `rest`, which may be none
///   on_data(rest, data, length)    the same, for the bytes of a get
///   on_get(range), on_signal(code)
class FrameParser {
 public:
  /// Returns how many bytes it used. Offer the others again, with more behind them.
  template <class Sink>
  size_t parse(const std::byte* data, size_t length, Sink& sink) noexcept {
    if (damage_ != nullptr) return 0;
    Input in{data, data + length};
    bool more = rest_.length == 0 || payload(in, rest_, putting_, sink);
    while (more && in.left() >= sizeof(Head)) more = frame(in, sink);
    return length - in.left();
  }

  /// The part of a payload that is still to come, and whether it is a put's or a get's.
  const Range& rest() const noexcept { return rest_; }
  bool putting() const noexcept { return putting_; }
  /// For bytes of rest() that the caller has put in place itself.
  void skip(size_t bytes) noexcept {
    rest_.offset += bytes;
    rest_.length -= bytes;
  }

  /// The length of the latest put or bytes of a get, or 0 if a message or a get came after it.
  size_t latest_payload() const noexcept { return latest_payload_; }
  /// Null, or what was wrong with a header. Nothing is parsed after that.
  const char* damage() const noexcept { return damage_; }

 private:
  struct Input {
    const std::byte* at;
    const std::byte* end;

    size_t left() const noexcept { return static_cast<size_t>(end - at); }
    const std::byte* take(size_t bytes) noexcept { return std::exchange(at, at + bytes); }
  };

  template <class Sink>
  [[gnu::always_inline]] bool frame(Input& in, Sink& sink) noexcept {
    const auto head = load<Head>(in.at);
    const uint8_t code = head.code();
    const size_t length = head.length();
    if (head.check != wire::checksum(head)) return reject("its kind and length fail their check");
    if (code != kDone && code != kFlush && code != kPad)
      latest_payload_ = code == kPut || code == kData ? length : 0;
    if (code < kAmIds) {
      if (length > kMaxMessage) return reject("its message is too long");
      if (in.left() < sizeof head + length) return false;
      return sink.on_message(code, in.take(sizeof head + length) + sizeof head, length);
    }
    if (code == kPut || code == kGet) {
      if (in.left() < kAccessHeader) return false;
      const auto target = load<Target>(in.at + sizeof head);
      if (target.check != wire::checksum(target)) return reject("its key and offset fail their check");
      in.take(kAccessHeader);
      const Range range{target.token, target.offset, length};
      return code == kGet ? sink.on_get(range) : payload(in, range, /*putting=*/true, sink);
    }
    if (code < kPut || code > kPad) return reject("its kind is unknown");
    in.take(sizeof head);
    if (code == kData) return payload(in, {0, 0, length}, /*putting=*/false, sink);
    return sink.on_signal(static_cast<Code>(code));
  }

  template <class Sink>
  [[gnu::always_inline]] bool payload(Input& in, Range rest, bool putting, Sink& sink) noexcept {
    const size_t length = std::min(rest.length, in.left());
    const std::byte* data = in.take(length);
    putting_ = putting;
    rest_ = rest;
    skip(length);
    return putting ? sink.on_put(rest, data, length) : sink.on_data(rest, data, length);
  }

  bool reject(const char* damage) noexcept {
    damage_ = damage;
    return false;
  }

  Range rest_;
  bool putting_ = false;
  size_t latest_payload_ = 0;
  const char* damage_ = nullptr;
};

}  // namespace uctool::tcp
