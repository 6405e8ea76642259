#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "transport/core/endpoint.h"

namespace uctool::ud {

/// Starts every datagram. All of its numbers wrap.
struct Header {
  /// The id of a datagram that holds no message. Its payload has a bit for each sequence number from `ack`
  /// on, set if that message has arrived; bits past its end are clear.
  static constexpr AmId kReport = 0xff;

  uint32_t token = 0;     ///< Names the pair of endpoints, and the direction.
  uint32_t length = 0;    ///< Of the payload.
  uint16_t endpoint = 0;  ///< The receiver's index.
  AmId id = kReport;
  uint8_t asks = 0;       ///< 1 if the sender waits for an answer.
  uint32_t sequence = 0;  ///< Numbers the messages.
  uint32_t ack = 0;       ///< The first message that the sender has not received.
  uint32_t serial = 0;    ///< Numbers the datagrams: a retransmission has a new one.
  uint32_t seen = 0;      ///< The latest serial that the sender has received.
  uint32_t check = 0;
};

/// Whether `a` comes before `b`, among numbers that wrap.
constexpr bool before(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

/// Makes one connection reliable and ordered. It touches no device, payload or clock.
///
/// A message is sent again only on evidence: the peer reports that it lacks the message, yet has seen
/// datagrams that were sent well after it. Silence is no evidence, since the peer may just be busy, so a
/// time-out sends only a probe, which asks for a report.
class Channel {
 public:
  /// The payload of the longest report. Messages further ahead are judged once the gap has closed.
  static constexpr size_t kReportBytes = 128;
  /// A message counts as lost once a datagram this many serials later has arrived.
  static constexpr uint32_t kOvertaken = 3;
  static constexpr Clock::duration kLongestBackOff = std::chrono::milliseconds(250);

  enum class Arrival : uint8_t {
    kNext,       ///< Deliver it, and then whatever take_held() gives.
    kHeld,       ///< It is early: keep its buffer.
    kDuplicate,  ///< It has arrived before.
    kReport,
    kImpossible,  ///< No working peer sends these numbers.
  };

  /// Neither end may leave more than `window` messages unacknowledged. This end numbers from `first`.
  Channel(uint32_t window, uint32_t first, Clock::duration timeout);
  /// Nothing can be sent before this. The smaller of the two windows holds.
  void connect(uint32_t peer_window, uint32_t peer_first) noexcept;

  /// A message keeps its place in a ring of this many entries until it is retired.
  size_t ring_size() const noexcept { return serials_.size(); }
  size_t place(uint32_t sequence) const noexcept { return sequence & mask_; }

  bool has_room() const noexcept { return next_ - retired_ < window_; }
  bool idle() const noexcept { return next_ == retired_; }
  uint32_t next() const noexcept { return next_; }
  uint32_t acknowledged() const noexcept { return acknowledged_; }
  uint32_t retired() const noexcept { return retired_; }
  /// Frees the place of the oldest acknowledged message.
  void retire() noexcept { ++retired_; }

  /// The header of a new message.
  Header send(AmId id) noexcept {
    Header header = transmit(next_++);
    header.id = id;
    if (next_ - asked_ >= ask_every_) ask_in(header);
    return header;
  }
  /// Whether the acknowledgement of some message would have to wait for the peer's traffic, or a probe.
  bool unasked() const noexcept { return asked_ != next_; }
  /// Makes the header of the latest message, which has not left yet, ask for an answer.
  void ask_in(Header& header) noexcept {
    header.asks = 1;
    asked_ = next_;
  }
  /// Asks for an answer in a datagram of its own.
  void ask() noexcept { asking_ = 1; }

  bool resend_due() const noexcept { return !lost_.empty(); }
  /// The header of the oldest lost message, but for its id.
  Header resend() noexcept;
  bool report_due() const noexcept { return asking_ != 0 || owed_ != Owed::kNothing; }
  /// Writes up to kReportBytes of payload.
  Header report(std::byte* payload) noexcept;

  /// `buffer` is the caller's name for where the datagram lies.
  Arrival receive(const Header& header, const std::byte* payload, uint32_t buffer) noexcept;
  /// The buffer of a held message that is now next in sequence.
  std::optional<uint32_t> take_held() noexcept;
  /// Calls `give_back(buffer)` for each held message, and forgets them.
  template <class GiveBack>
  void drop_held(GiveBack give_back) noexcept {
    for (std::optional<uint32_t>& buffer : held_) {
      if (buffer) give_back(*std::exchange(buffer, std::nullopt));
    }
    held_count_ = 0;
  }

  /// Runs the timer; call it several times in each time-out. A probe may be due afterwards.
  void tick(Clock::time_point now) noexcept;

 private:
  /// An acknowledgement can travel with a message; a report cannot.
  enum class Owed : uint8_t { kNothing, kAck, kReport };

  Header stamp() noexcept { return {.ack = expected_, .serial = ++serial_, .seen = seen_}; }
  Header transmit(uint32_t sequence) noexcept {
    Header header = stamp();
    header.sequence = sequence;
    serials_[place(sequence)] = header.serial;
    if (owed_ == Owed::kAck) owed_ = Owed::kNothing;
    return header;
  }
  void acknowledge(uint32_t ack) noexcept;
  void find_losses(uint32_t seen, std::span<const std::byte> arrived) noexcept;
  Arrival sort(const Header& header, uint32_t buffer) noexcept;
  void probe() noexcept;

  std::vector<uint32_t> serials_;  ///< Of each message's latest transmission.
  uint32_t mask_;
  uint32_t own_window_;
  uint32_t window_ = 0;
  uint32_t ask_every_ = 1;

  // retired_ <= acknowledged_ <= asked_ <= next_
  uint32_t retired_;
  uint32_t acknowledged_;
  uint32_t asked_;
  uint32_t next_;
  uint32_t serial_;
  std::vector<uint32_t> lost_;  ///< Newest first.
  uint32_t asking_ = 0;         ///< Reports that are yet to ask for an answer.
  bool resent_ = false;         ///< Since the last acknowledgement.
  bool hurried_ = false;        ///< A probe has gone ahead of the time-out since the last acknowledgement.

  Clock::duration timeout_;
  Clock::duration wait_{};  ///< Zero until the first tick after an acknowledgement.
  Clock::time_point deadline_;

  uint32_t expected_ = 0;
  uint32_t seen_ = 0;
  Owed owed_ = Owed::kNothing;
  uint32_t held_count_ = 0;
  std::vector<std::optional<uint32_t>> held_;
};

}  // namespace uctool::ud
