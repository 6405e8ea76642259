#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/workloads/op_spec.h"

namespace uctool {

/// One side of a ping-pong. Each ping (a put or an active message, in either direction) is sent from another
/// offset of a fixed pattern, and says whether it is to be checked. Puts alternate between two inboxes, so
/// that one can be checked while the next is in flight.
class PingPongSide {
 public:
  struct Options {
    std::string op;
    Layout layout = Layout::kShort;
    uint64_t size = 0;
    uint64_t seed = 0;
    bool check_first = false;  ///< Whether a put is checked before it is answered, and not after.
  };

  PingPongSide(Peer& peer, const Options& options, bool initiates);
  PingPongSide(const PingPongSide&) = delete;
  PingPongSide& operator=(const PingPongSide&) = delete;
  ~PingPongSide();

  /// Where the other side's puts go; empty for messages.
  Blob inbox_key() const { return inbox_ ? inbox_->pack() : Blob{}; }
  void aim(const Blob& other_inbox);

  /// Sends the next ping, if there is room.
  Status post(bool to_check) noexcept;
  uint64_t posted() const { return posted_; }
  uint64_t arrived() const { return arrived_; }
  /// Looks for the next ping, and returns how many have arrived.
  uint64_t receive() noexcept {
    if (inbox_ && (std::atomic_ref(*awaited_marker_).load(std::memory_order_acquire) & ~kToCheck) ==
                      marker(arrived_, false))
      take_put();
    return arrived_;
  }
  /// Whether the last ping to arrive asked to be checked.
  bool last_was_to_check() const { return last_to_check_; }
  /// Checks the put that has asked for it. A device may place the last byte first, so false means only "not
  /// yet".
  bool verify() noexcept { return !unverified_ || verify_put(); }
  /// For a put that is known to be visible: throws unless it, and the one before, are whole and right.
  void audit(uint64_t sequence) const;
  /// The error for a put whose last byte was damaged so that it still passed for a marker.
  Error wrong_marker() const;
  /// The least that checking a ping has taken, in ticks; 0 until one has been timed.
  uint64_t check_ticks() const { return check_ticks_; }
  const Options& options() const { return options_; }
  Peer& peer() const { return peer_; }

 private:
  static constexpr std::byte kToCheck{0x40};
  static constexpr uint64_t kChecksTimed = 16;

  /// The last byte of a put, which the other side polls.
  static std::byte marker(uint64_t sequence, bool to_check) {
    return static_cast<std::byte>(sequence % 0x40 | 0x80) | (to_check ? kToCheck : std::byte{});
  }
  static uint64_t shift(uint64_t sequence) { return sequence % SlotMap::kShifts * SlotMap::kShiftBytes; }
  uint64_t inbox_offset(uint64_t sequence) const { return sequence % 2 * inbox_stride_; }
  uint64_t incoming_pattern(uint64_t sequence) const {
    return incoming_pattern_ + shift(sequence) / 8 * kPatternStep;
  }
  std::string name(uint64_t sequence) const;
  void take_put() noexcept;
  bool verify_put() noexcept;
  /// matches_pattern() on a part of a ping, timed for the first few.
  bool matches(uint64_t sequence, const Message& part) noexcept;
  void on_message(Endpoint& from, const Message& message) noexcept;
  void on_unchecked_message(Endpoint& from, const Message& message) noexcept;

  Peer& peer_;
  Iface& iface_;
  Options options_;
  bool initiates_;
  uint64_t incoming_pattern_;
  uint64_t inbox_stride_;
  Region outbox_;
  std::unique_ptr<Region> inbox_;
  RemoteKey other_inbox_;
  std::vector<Stream> streams_;
  size_t next_stream_ = 0;
  uint64_t posted_ = 0;
  std::byte* marked_;  ///< The byte of the outbox that a marker covers, and its own value.
  std::byte unmarked_{};

  uint64_t arrived_ = 0;
  std::byte* awaited_marker_ = nullptr;
  bool last_to_check_ = false;
  bool unverified_ = false;
  uint64_t check_ticks_ = 0;
  uint64_t ticks_so_far_ = 0;  ///< For the ping that is being checked.
};

}  // namespace uctool
