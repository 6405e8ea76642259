#include "transport/protocol/message_rma.h"

#include "transport/core/gpu_stage.h"
#include "transport/protocol/native.h"

namespace uctool {
namespace {

using wire::Request;

/// Sends a header and unregistered bytes the quickest way.
template <class Header>
Status send_copy(Endpoint& endpoint, AmId id, const Header& unsealed, Iov payload = {}) noexcept {
  const Header header = wire::sealed(unsealed);
  const std::array iov = {source_iov(&header, sizeof header), payload};
  const bool small =
      sizeof header + payload.length <= endpoint.caps().limit(Transfer::kAm, Layout::kShortIov);
  return small ? endpoint.am_short_iov(id, iov) : endpoint.am_bcopy(id, iov);
}

Request plain_request(Request::Kind kind, uint64_t token, uint64_t offset, uint64_t length) {
  return {token, offset, length, 0, kind, AtomicOp::kAdd, 0, 0};
}

/// The atomic that a request asks for, if it is a sound one for a word at that address.
std::optional<Atomic> atomic_of(const Request& request, const std::byte* word) noexcept {
  const Atomic atomic{request.op, static_cast<uint8_t>(request.bytes), request.operand, request.compare};
  const bool sound = word != nullptr &&
                     (request.kind == Request::kAtomic || request.kind == Request::kFetch) &&
                     static_cast<size_t>(request.op) < kAtomicOps.size() && atomic.bytes == request.bytes &&
                     atomic.fits(reinterpret_cast<uintptr_t>(word));
  return sound ? std::optional(atomic) : std::nullopt;
}

}  // namespace

Status RmaClient::put(Layout carrier, IovList iov, uint64_t offset, const RemoteKey& key,
                      Completion* completion) noexcept {
  const Request header = wire::sealed(plain_request(Request::kPut, key.token, offset, 0));
  const Status status =
      native::send(endpoint_, carrier, wire::kRequestId, source_iov(&header, sizeof header), iov, completion);
  unconfirmed_ |= accepted(status);
  return status;
}

Status RmaClient::get(const IovCursor& into, uint64_t offset, const RemoteKey& key,
                      Completion* completion) noexcept {
  return request(plain_request(Request::kGet, key.token, offset, into.left()), {into, nullptr, completion});
}

Status RmaClient::atomic(const Atomic& atomic, uint64_t offset, const RemoteKey& key, uint64_t* result,
                         Completion* completion) noexcept {
  const Request::Kind kind = result != nullptr ? Request::kFetch : Request::kAtomic;
  const Request header{key.token, offset, atomic.operand, atomic.compare, kind, atomic.op, atomic.bytes, 0};
  if (result != nullptr) return request(header, {{}, result, completion});
  const Status status = send_copy(endpoint_, wire::kRequestId, header);
  unconfirmed_ |= accepted(status);
  return status;
}

Status RmaClient::request(const Request& request, const Awaited& awaited) noexcept {
  if (awaited_.full()) return Status::kNoResource;
  const Status status = send_copy(endpoint_, wire::kRequestId, request);
  if (!accepted(status)) return status;
  unconfirmed_ = false;  // Requests are served in order, so this one's reply confirms all before it.
  awaited_.push(awaited);
  return hold(awaited.completion);
}

bool RmaClient::settle() noexcept {
  if (unconfirmed_) (void)request(plain_request(Request::kSync, 0, 0, 0), {});
  return !unconfirmed_ && awaited_.empty();
}

void RmaClient::on_reply(Message message) noexcept {
  const auto reply = wire::open<wire::Reply>(endpoint_, message);
  if (!reply) return;
  if (reply->refused != 0) {
    (void)endpoint_.fail(Status::kRemoteAccess, "the target refused a key, its rights or its bounds");
    return;
  }
  if (awaited_.empty() || message.length > awaited_.front().into.left()) {
    (void)endpoint_.fail(Status::kCorrupt, "a reply arrived that no request asked for");
    return;
  }
  if (stage_ == nullptr) {
    awaited_.front().into.write(message.data, message.length);
  } else if (!take_staged(awaited_.front().into, message)) {
    (void)endpoint_.fail(Status::kIoError, stage_->failure());
    return;
  }
  if (awaited_.front().into.left() != 0) return;
  const Awaited done = awaited_.pop();
  if (done.result != nullptr) *done.result = reply->value;
  release(done.completion, Status::kOk);
}

bool RmaClient::take_staged(IovCursor& into, const Message& message) noexcept {
  std::array<Iov, kMaxIov> pieces;
  stage_->scatter(into.peek(message.length, pieces), message.data);
  into.skip(message.length);
  return into.left() != 0 || stage_->drain();
}

void RmaClient::abort() noexcept {
  while (!awaited_.empty()) release(awaited_.pop().completion, endpoint_.status());
}

void RmaServer::on_request(Message message) noexcept {
  const auto request = wire::open<Request>(endpoint_, message);
  if (!request || refused_) return;
  if (!perform(*request, message)) refused_ = refusing_ = true;
}

RegionTable::Found RmaServer::find(uint64_t token, uint64_t offset, uint64_t length,
                                   bool write) const noexcept {
  const RegionTable::Found found = regions_.find(token, offset, length, write);
  return found.on_gpu && stage_ == nullptr ? RegionTable::Found{} : found;
}

bool RmaServer::perform(const Request& request, const Message& payload) noexcept {
  if (request.kind == Request::kPut) {
    const auto [to, on_gpu] = find(request.token, request.offset, payload.length, /*write=*/true);
    if (to == nullptr) return false;
    on_gpu ? stage_->write(to, payload.data, payload.length) : copy_bytes(to, payload.data, payload.length);
    return true;
  }
  if (request.kind != Request::kAtomic && owed_.full()) return false;
  if (request.kind == Request::kSync) {
    owed_.push({});
    return true;
  }
  if (request.kind == Request::kGet) {
    const auto [from, on_gpu] = find(request.token, request.offset, request.operand, /*write=*/false);
    if (from == nullptr) return false;
    if (on_gpu) stage_->forget();
    owed_.push({0, request.token, request.offset, request.operand});
    return true;
  }
  const auto [word, on_gpu] = find(request.token, request.offset, request.bytes, /*write=*/true);
  const std::optional<Atomic> atomic = atomic_of(request, word);
  if (!atomic) return false;
  const std::optional<uint64_t> old = on_gpu ? stage_->perform(*atomic, word) : atomic->perform(word);
  if (old && request.kind == Request::kFetch) owed_.push({*old});
  return old.has_value();
}

std::byte* RmaServer::read(const Owed& owed, size_t length) noexcept {
  const auto [from, on_gpu] = find(owed.token, owed.offset, owed.left, /*write=*/false);
  if (!on_gpu) return from;
  std::byte* staged = stage_->read({from, owed.left}, length);
  if (staged == nullptr) (void)endpoint_.fail(Status::kIoError, stage_->failure());
  return staged;
}

bool RmaServer::send_front() noexcept {
  Owed& owed = owed_.front();
  const size_t room = endpoint_.caps().limit(Transfer::kAm, Layout::kBcopy) - sizeof(wire::Reply);
  Iov payload{nullptr, std::min<size_t>(owed.left, room)};
  if (owed.left != 0) {
    payload.data = read(owed, payload.length);
    if (payload.data == nullptr) {
      while (!owed_.empty()) owed_.pop();
      refused_ = refusing_ = true;
      return false;
    }
  }
  if (!accepted(send_copy(endpoint_, wire::kReplyId, wire::Reply{owed.value, 0, 0}, payload))) return false;
  owed.offset += payload.length;
  owed.left -= payload.length;
  if (owed.left == 0) owed_.pop();
  return true;
}

unsigned RmaServer::reply() noexcept {
  const Batch batch(endpoint_);
  unsigned sent = 0;
  while (!owed_.empty() && send_front()) ++sent;
  if (refusing_ && owed_.empty())
    refusing_ = !accepted(send_copy(endpoint_, wire::kReplyId, wire::Reply{0, 1, 0}));
  return sent;
}

}  // namespace uctool
