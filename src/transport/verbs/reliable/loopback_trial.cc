#include "transport/verbs/reliable/loopback_trial.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"

namespace uctool {
namespace {

/// No two bytes are alike, so any mistake in byte order, width or carry shows.
constexpr uint64_t kBefore = 0x8192a3b4c5d6e7f8;
constexpr uint64_t kOperand = 0x0f3c5a69e1b2d487;

}  // namespace

Endpoint& LoopbackTrial::endpoint() {
  if (!scratch_ || failed(scratch_->status())) {
    scratch_.reset();
    scratch_ = iface_.create_endpoint();
    scratch_->connect(scratch_->address());
  }
  return *scratch_;
}

LoopbackTrial::Result LoopbackTrial::finish(Status posted, const Completion& done, const bool& arrived) {
  if (!accepted(posted)) return Result::kRefused;
  const auto deadline = Clock::now() + std::chrono::seconds(5);
  while (done.count != 0 ||
         (!failed(scratch_->status()) && (!arrived || scratch_->flush(nullptr) != Status::kOk))) {
    if (iface_.progress() != 0) continue;
    std::this_thread::yield();
    if (Clock::now() > deadline) (void)scratch_->fail(Status::kPeerLost, "no answer");
  }
  const Status status = scratch_->status();
  silent_ = status == Status::kPeerLost;
  return silent_                      ? Result::kSilent
         : status == Status::kCorrupt ? Result::kWrong
         : failed(status)             ? Result::kRefused
                                      : Result::kRight;
}

LoopbackTrial::Result LoopbackTrial::atomic(AtomicOp op, uint8_t bytes) {
  if (silent_) return Result::kSilent;
  const Atomic atomic{op, bytes, kOperand, kBefore};
  store(word_.data(), kBefore);
  uint64_t fetched = 0;
  Completion done;
  const Result result =
      finish(endpoint().atomic(atomic, 0, iface_.unpack(word_.pack()), &fetched, &done), done, true);
  const uint64_t after = (kBefore & ~atomic.mask()) | atomic.applied_to(kBefore);
  const bool right = fetched == (kBefore & atomic.mask()) && load<uint64_t>(word_.data()) == after;
  return result == Result::kRight && !right ? Result::kWrong : result;
}

void LoopbackTrial::on_message(Endpoint& /*from*/, const Message& message) noexcept {
  copy_bytes(memory_->data() + kBytes, message.data, std::min(message.length, kBytes));
  arrived_ = true;
}

LoopbackTrial::Result LoopbackTrial::transfer(Transfer transfer) {
  if (silent_) return Result::kSilent;
  if (!memory_) memory_.emplace(iface_, 2 * kBytes, Access::kReadWrite);
  Endpoint& to_self = endpoint();
  const size_t length = std::min(
      kBytes, to_self.caps().limit(transfer, transfer == Transfer::kAm ? Layout::kBcopy : Layout::kZcopy));
  std::byte* source = memory_->data();
  for (size_t i = 0; i < kBytes; ++i) source[i] = static_cast<std::byte>(1 + i % 251);
  std::fill_n(source + kBytes, kBytes, std::byte{});

  const RemoteKey key = iface_.unpack(memory_->pack());
  const Iov iov = memory_->iov(transfer == Transfer::kGet ? kBytes : 0, length);
  Completion done;
  arrived_ = transfer != Transfer::kAm;
  iface_.set_handler(0, AmHandler::of<&LoopbackTrial::on_message>(*this));
  const Status posted = transfer == Transfer::kPut   ? to_self.put_zcopy({&iov, 1}, kBytes, key, &done)
                        : transfer == Transfer::kGet ? to_self.get_zcopy({&iov, 1}, 0, key, &done)
                                                     : to_self.am_bcopy(0, {&iov, 1});
  const Result result = finish(posted, done, arrived_);
  iface_.set_handler(0, {});
  return result == Result::kRight && !std::equal(source, source + length, source + kBytes) ? Result::kWrong
                                                                                           : result;
}

}  // namespace uctool
