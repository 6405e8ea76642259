#pragma once

#include <optional>

#include "transport/core/iface.h"

// The headers of the protocol layer's own messages.
namespace uctool::wire {

inline constexpr AmId kFragmentId = kUserAmIds;
inline constexpr AmId kRequestId = kUserAmIds + 1;
inline constexpr AmId kReplyId = kUserAmIds + 2;

/// Comes before each piece of an active message that does not fit in one.
struct Fragment {
  uint64_t total;
  uint64_t offset;
  uint32_t id;
  uint32_t check;
};

/// Asks the target's CPU to do what the transport cannot. A put's bytes follow it.
struct Request {
  enum Kind : uint8_t { kPut, kGet, kAtomic, kFetch, kSync };

  uint64_t token;
  uint64_t offset;
  uint64_t operand;  ///< For a get, its length.
  uint64_t compare;
  Kind kind;
  AtomicOp op;
  uint16_t bytes;
  uint32_t check;
};

/// Answers the oldest unanswered get, fetch or sync. A get's bytes follow it, in as many replies as they
/// need.
struct Reply {
  uint64_t value;
  uint32_t refused;
  uint32_t check;
};

/// The room that a transport must have for the header of am_zcopy.
inline constexpr size_t kMaxHeader = 64;

/// Covers every field but `check`, so that damage is reported and never acted on.
template <class Header>
uint32_t checksum(const Header& header) noexcept {
  uint64_t sum = sizeof header;
  for (size_t at = 0; at < offsetof(Header, check); at += sizeof(uint32_t)) {
    sum = (sum + load<uint32_t>(reinterpret_cast<const std::byte*>(&header) + at)) * 0x9e3779b97f4a7c15U;
  }
  return static_cast<uint32_t>(sum >> 32);
}

template <class Header>
Header sealed(Header header) noexcept {
  header.check = checksum(header);
  return header;
}

/// Takes the header off the front of a message, or fails the endpoint if it is damaged.
template <class Header>
std::optional<Header> open(Endpoint& from, Message& message) noexcept {
  if (message.length >= sizeof(Header)) {
    const auto header = load<Header>(message.data);
    message.data += sizeof header;
    message.length -= sizeof header;
    if (header.check == checksum(header)) return header;
  }
  (void)from.fail(Status::kCorrupt, "an active message has a damaged protocol header, at offset 0");
  return std::nullopt;
}

}  // namespace uctool::wire
