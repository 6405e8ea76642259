#include "bench/workloads/player.h"

#include "bench/ticks.h"

namespace uctool {

Player::Player(Peer& peer, const Rules& rules, bool serves)
    : peer_(peer),
      iface_(peer.session().iface()),
      rules_(rules),
      serves_(serves),
      incoming_key_(derive(rules.seed, serves ? 1 : 0)),
      inbox_stride_(round_up(Grid{rules.size, rules.size}.bytes() - 2 * Grid::kGuard, Grid::kGuard)),
      outbox_(peer.session().allocate(rules.size + SlotMap::kShifts * SlotMap::kShiftBytes, Access::kLocal)),
      marked_(outbox_.data()) {
  const Shape shape{find_op(rules.op), rules.size, rules.layout};
  if (peer.links.empty() || iface_.config().uses_gpu() || !shape.can_ping_pong())
    throw Error(Fault::kBroke, "that operation cannot be echoed");
  if (shape.op.is(Transfer::kPut)) {
    inbox_.reset(new Region(peer.session().allocate(2 * inbox_stride_, Access::kReadWrite)));
    awaited_marker_ = inbox_->data() + rules.size - 1;
  }
  for (const auto& link : peer.links) {
    Stream& stream = streams_.emplace_back(shape.stream(peer.session(), *link));
    stream.key = &other_inbox_;
    stream.local = outbox_.iov(0, rules.size);
    stream.counted = false;  // The answer to a ball shows that the outbox is free again.
  }
  {
    const std::jthread beating = peer.session().pacemaker_for(outbox_.size());
    fill_pattern(outbox_.data(), outbox_.size(), derive(rules.seed, serves ? 0 : 1));
  }
  unmarked_ = *marked_;
  iface_.set_handler(serves ? kPongId : kPingId, AmHandler::of<&Player::on_message>(*this));
  iface_.set_handler(serves ? kUncheckedPongId : kUncheckedPingId,
                     AmHandler::of<&Player::on_unchecked_message>(*this));
}

Player::~Player() {
  iface_.set_handler(serves_ ? kPongId : kPingId, {});
  iface_.set_handler(serves_ ? kUncheckedPongId : kUncheckedPingId, {});
}

void Player::aim(const Blob& other_inbox) {
  if (inbox_) other_inbox_ = iface_.unpack(other_inbox);
}

std::string Player::name(uint64_t ball) const {
  return (serves_ ? "the echo of " : "") +
         name_operation(rules_.op, ball, ball % streams_.size(), streams_.size());
}

Status Player::hit(bool to_check) noexcept {
  Stream& stream = streams_[next_stream_];
  stream.local.data = outbox_.data() + shift(hits_);
  if (inbox_) {
    *marked_ = unmarked_;
    marked_ = stream.local.data + rules_.size - 1;
    unmarked_ = std::exchange(*marked_, marker(hits_, to_check));
    stream.remote = inbox_offset(hits_);
  } else {
    stream.id = serves_ ? (to_check ? kPingId : kUncheckedPingId) : (to_check ? kPongId : kUncheckedPongId);
  }
  if (stream.burst(stream, 1) == 0) return stream.refusal;
  if (++next_stream_ == streams_.size()) next_stream_ = 0;
  ++hits_;
  return Status::kOk;
}

void Player::take_put() noexcept {
  unverified_ = last_to_check_ =
      (std::atomic_ref(*awaited_marker_).load(std::memory_order_relaxed) & kToCheck) == kToCheck;
  awaited_marker_ = inbox_->data() + inbox_offset(++arrived_) + rules_.size - 1;
}

inline bool Player::matches(uint64_t ball, const Message& part) noexcept {
  if (ball >= kBallsTimed) return matches_pattern(part.data, part.length, incoming_key(ball), part.offset);
  const uint64_t start = ticks();
  const bool right = matches_pattern(part.data, part.length, incoming_key(ball), part.offset);
  ticks_so_far_ += ticks() - start + 1;
  if (!part.last()) return right;
  check_ticks_ = check_ticks_ == 0 ? ticks_so_far_ : std::min(check_ticks_, ticks_so_far_);
  ticks_so_far_ = 0;
  return right;
}

bool Player::verify_put() noexcept {
  const uint64_t ball = arrived_ - 1;
  unverified_ = !matches(ball, {inbox_->data() + inbox_offset(ball), rules_.size - 1, 0, rules_.size - 1});
  return !unverified_;
}

void Player::audit(uint64_t last) const {
  for (uint64_t ball = last - std::min<uint64_t>(last, 1); inbox_ && ball <= last; ++ball) {
    const std::byte* data = inbox_->data() + inbox_offset(ball);
    const size_t end = rules_.size - 1;
    if (const auto wrong = check_pattern(data, end, incoming_key(ball))) throw wrong->error(name(ball));
    const std::byte expected = marker(ball, (data[end] & kToCheck) == kToCheck);
    if (std::optional<Mismatch> wrong = compare_bytes(&expected, data + end, 1)) {
      wrong->offset = end;
      throw wrong->error(name(ball));
    }
  }
}

Error Player::wrong_marker() const {
  const uint64_t ball = arrived_ - 1;
  const Mismatch mismatch{rules_.size - 1,
                          {std::to_integer<uint8_t>(marker(ball, !last_to_check_))},
                          {std::to_integer<uint8_t>(marker(ball, last_to_check_))}};
  return mismatch.error(name(ball));
}

void Player::on_message(Endpoint& from, const Message& message) noexcept {
  if (message.total == rules_.size && !matches(arrived_, message)) {
    const auto wrong = check_pattern(message.data, message.length, incoming_key(arrived_), message.offset);
    (void)from.fail(Status::kCorrupt, wrong.value_or(Mismatch{}).error(name(arrived_)).what());
  }
  on_unchecked_message(from, message);
  last_to_check_ = true;
}

void Player::on_unchecked_message(Endpoint& from, const Message& message) noexcept {
  if (message.total != rules_.size) {
    (void)from.fail(Status::kCorrupt,
                    name(arrived_) + " arrived cut or padded at offset " + std::to_string(message.total));
  }
  last_to_check_ = false;
  if (message.last() && !failed(from.status())) ++arrived_;
}

}  // namespace uctool
