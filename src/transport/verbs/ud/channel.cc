#include "transport/verbs/ud/channel.h"

#include <bit>

namespace uctool::ud {
namespace {

constexpr uint32_t kReportBits = 8 * Channel::kReportBytes;

constexpr std::byte bit(uint32_t index) { return std::byte{1} << index % 8; }

}  // namespace

Channel::Channel(uint32_t window, uint32_t first, Clock::duration timeout)
    : serials_(std::bit_ceil(window)),
      mask_(std::bit_ceil(window) - 1),
      own_window_(window),
      retired_(first),
      acknowledged_(first),
      asked_(first),
      next_(first),
      serial_(first),
      timeout_(timeout),
      held_(serials_.size()) {
  lost_.reserve(window);
}

void Channel::connect(uint32_t peer_window, uint32_t peer_first) noexcept {
  window_ = std::min(own_window_, peer_window);
  ask_every_ = std::max(window_ / 4, 1U);
  expected_ = seen_ = peer_first;
}

Header Channel::resend() noexcept {
  Header header = transmit(lost_.back());
  lost_.pop_back();
  header.asks = 1;
  resent_ = true;
  return header;
}

Header Channel::report(std::byte* payload) noexcept {
  Header header = stamp();
  if (asking_ != 0) {
    --asking_;
    ask_in(header);
  }
  owed_ = Owed::kNothing;
  for (uint32_t i = 0, left = held_count_; left != 0 && i < kReportBits; ++i) {
    if (i % 8 == 0) payload[header.length++] = {};
    if (!held_[place(expected_ + i)]) continue;
    payload[i / 8] |= bit(i);
    --left;
  }
  return header;
}

Channel::Arrival Channel::receive(const Header& header, const std::byte* payload, uint32_t buffer) noexcept {
  if (before(next_, header.ack)) return Arrival::kImpossible;
  if (before(seen_, header.serial)) seen_ = header.serial;
  if (before(acknowledged_, header.ack)) acknowledge(header.ack);
  if (header.id != Header::kReport) return sort(header, buffer);

  if (header.asks != 0) owed_ = Owed::kReport;
  if (header.ack == acknowledged_) find_losses(header.seen, {payload, header.length});
  return Arrival::kReport;
}

void Channel::acknowledge(uint32_t ack) noexcept {
  acknowledged_ = ack;
  if (before(asked_, ack)) asked_ = ack;
  while (!lost_.empty() && before(lost_.back(), ack)) lost_.pop_back();
  hurried_ = resent_ = false;
  wait_ = {};
}

void Channel::find_losses(uint32_t seen, std::span<const std::byte> arrived) noexcept {
  lost_.clear();
  bool doubt = false;
  for (uint32_t i = std::min(next_ - acknowledged_, kReportBits); i-- > 0;) {
    const uint32_t serial = serials_[place(acknowledged_ + i)];
    if (before(seen, serial) || (i / 8 < arrived.size() && (arrived[i / 8] & bit(i)) != std::byte{}))
      continue;
    if (seen - serial >= kOvertaken) {
      lost_.push_back(acknowledged_ + i);
    } else {
      doubt = true;
    }
  }
  // A message may be lost or only reordered. Probe now: no more traffic may come to tell which.
  if (doubt && !std::exchange(hurried_, true)) probe();
}

Channel::Arrival Channel::sort(const Header& header, uint32_t buffer) noexcept {
  if (header.sequence == expected_) [[likely]] {
    ++expected_;
    owed_ = std::max(owed_, held_count_ != 0   ? Owed::kReport
                            : header.asks != 0 ? Owed::kAck
                                               : Owed::kNothing);
    return Arrival::kNext;
  }
  owed_ = Owed::kReport;
  if (before(header.sequence, expected_)) return Arrival::kDuplicate;
  if (header.sequence - expected_ >= window_) return Arrival::kImpossible;
  std::optional<uint32_t>& held = held_[place(header.sequence)];
  if (held) return Arrival::kDuplicate;
  held = buffer;
  ++held_count_;
  return Arrival::kHeld;
}

std::optional<uint32_t> Channel::take_held() noexcept {
  if (held_count_ == 0 || !held_[place(expected_)]) return std::nullopt;
  --held_count_;
  return std::exchange(held_[place(expected_++)], std::nullopt);
}

void Channel::tick(Clock::time_point now) noexcept {
  if (acknowledged_ == next_) return;
  if (wait_ == Clock::duration::zero()) {
    wait_ = timeout_;
  } else if (now >= deadline_) {
    probe();
    // One to four probes, irregularly, or a path that drops every nth datagram could hit each retransmission.
    if (resent_) asking_ = 1 + (serial_ * serial_ * 0x9e3779b1U >> 30);
    wait_ = std::max(timeout_, std::min(2 * wait_, kLongestBackOff));
  } else {
    return;
  }
  deadline_ = now + wait_;
}

/// Asks for a report. It skips serials, so that the answer proves the loss of all that the peer still lacks.
void Channel::probe() noexcept {
  serial_ += kOvertaken - 1;
  asking_ = 1;
}

}  // namespace uctool::ud
