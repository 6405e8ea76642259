#include "bench/workloads/ping_pong_side.h"

#include "bench/timing/ticks.h"

namespace uctool {

PingPongSide::PingPongSide(Peer& peer, const Options& options, bool initiates)
    : peer_(peer),
      iface_(peer.session().iface()),
      options_(options),
      initiates_(initiates),
      incoming_pattern_(derive(options.seed, initiates ? 1 : 0)),
      inbox_stride_(round_up(BufferLayout{options.size, options.size}.bytes() - 2 * BufferLayout::kGuard,
                             BufferLayout::kGuard)),
      outbox_(
          peer.session().allocate(options.size + SlotMap::kShifts * SlotMap::kShiftBytes, Access::kLocal)),
      marked_(outbox_.data()) {
  const OpSpec spec{find_op(options.op), options.size, options.layout};
  if (peer.connections.empty() || iface_.config().uses_gpu() || !spec.can_ping_pong())
    throw Error(Fault::kBroke, "that operation cannot be echoed");
  if (spec.op.writes_bytes()) {
    inbox_.reset(new Region(peer.session().allocate(2 * inbox_stride_, Access::kReadWrite)));
    awaited_marker_ = inbox_->data() + options.size - 1;
  }
  for (const auto& connection : peer.connections) {
    Stream& stream = streams_.emplace_back(spec.stream(peer.session(), *connection));
    stream.key = &other_inbox_;
    stream.local = outbox_.iov(0, options.size);
    stream.counted = false;  // No completion is needed: the answer shows that the outbox is free.
  }
  {
    const std::jthread heartbeats = peer.session().heartbeat_thread_for(outbox_.size());
    fill_pattern(outbox_.data(), outbox_.size(), derive(options.seed, initiates ? 0 : 1));
  }
  unmarked_ = *marked_;
  iface_.set_handler(initiates ? kPongId : kPingId, AmHandler::of<&PingPongSide::on_message>(*this));
  iface_.set_handler(initiates ? kUncheckedPongId : kUncheckedPingId,
                     AmHandler::of<&PingPongSide::on_unchecked_message>(*this));
}

PingPongSide::~PingPongSide() {
  iface_.set_handler(initiates_ ? kPongId : kPingId, {});
  iface_.set_handler(initiates_ ? kUncheckedPongId : kUncheckedPingId, {});
}

void PingPongSide::aim(const Blob& other_inbox) {
  if (inbox_) other_inbox_ = iface_.unpack(other_inbox);
}

std::string PingPongSide::name(uint64_t sequence) const {
  return (initiates_ ? "the echo of " : "") +
         name_operation(options_.op, sequence, sequence % streams_.size(), streams_.size());
}

Status PingPongSide::post(bool to_check) noexcept {
  Stream& stream = streams_[next_stream_];
  stream.local.data = outbox_.data() + shift(posted_);
  if (inbox_) {
    *marked_ = unmarked_;
    marked_ = stream.local.data + options_.size - 1;
    unmarked_ = std::exchange(*marked_, marker(posted_, to_check));
    stream.remote = inbox_offset(posted_);
  } else {
    stream.id =
        initiates_ ? (to_check ? kPingId : kUncheckedPingId) : (to_check ? kPongId : kUncheckedPongId);
  }
  if (stream.post_loop(stream, 1) == 0) return stream.refusal;
  if (++next_stream_ == streams_.size()) next_stream_ = 0;
  ++posted_;
  return Status::kOk;
}

void PingPongSide::take_put() noexcept {
  unverified_ = last_to_check_ =
      (std::atomic_ref(*awaited_marker_).load(std::memory_order_relaxed) & kToCheck) == kToCheck;
  awaited_marker_ = inbox_->data() + inbox_offset(++arrived_) + options_.size - 1;
}

inline bool PingPongSide::matches(uint64_t sequence, const Message& part) noexcept {
  if (sequence >= kChecksTimed)
    return matches_pattern(part.data, part.length, incoming_pattern(sequence), part.offset);
  const uint64_t start = ticks();
  const bool right = matches_pattern(part.data, part.length, incoming_pattern(sequence), part.offset);
  ticks_so_far_ += ticks() - start + 1;
  if (!part.last()) return right;
  check_ticks_ = check_ticks_ == 0 ? ticks_so_far_ : std::min(check_ticks_, ticks_so_far_);
  ticks_so_far_ = 0;
  return right;
}

bool PingPongSide::verify_put() noexcept {
  const uint64_t sequence = arrived_ - 1;
  unverified_ =
      !matches(sequence, {inbox_->data() + inbox_offset(sequence), options_.size - 1, 0, options_.size - 1});
  return !unverified_;
}

void PingPongSide::audit(uint64_t last) const {
  for (uint64_t sequence = last - std::min<uint64_t>(last, 1); inbox_ && sequence <= last; ++sequence) {
    const std::byte* data = inbox_->data() + inbox_offset(sequence);
    const size_t end = options_.size - 1;
    if (const auto wrong = check_pattern(data, end, incoming_pattern(sequence)))
      throw wrong->error(name(sequence));
    const std::byte expected = marker(sequence, (data[end] & kToCheck) == kToCheck);
    if (std::optional<Mismatch> wrong = compare_bytes(&expected, data + end, 1)) {
      wrong->offset = end;
      throw wrong->error(name(sequence));
    }
  }
}

Error PingPongSide::wrong_marker() const {
  const uint64_t sequence = arrived_ - 1;
  const Mismatch mismatch{options_.size - 1,
                          {std::to_integer<uint8_t>(marker(sequence, !last_to_check_))},
                          {std::to_integer<uint8_t>(marker(sequence, last_to_check_))}};
  return mismatch.error(name(sequence));
}

void PingPongSide::on_message(Endpoint& from, const Message& message) noexcept {
  if (message.total == options_.size && !matches(arrived_, message)) {
    const auto wrong =
        check_pattern(message.data, message.length, incoming_pattern(arrived_), message.offset);
    (void)from.fail(Status::kCorrupt, wrong.value_or(Mismatch{}).error(name(arrived_)).what());
  }
  on_unchecked_message(from, message);
  last_to_check_ = true;
}

void PingPongSide::on_unchecked_message(Endpoint& from, const Message& message) noexcept {
  if (message.total != options_.size) {
    (void)from.fail(Status::kCorrupt,
                    name(arrived_) + " arrived cut or padded at offset " + std::to_string(message.total));
  }
  last_to_check_ = false;
  if (message.last() && !failed(from.status())) ++arrived_;
}

}  // namespace uctool
