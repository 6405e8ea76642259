#include "session/rpc/peer.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "session/rpc/socket.h"
#include "session/session.h"

namespace uctool {
namespace {

constexpr size_t kMaxNesting = 16;
/// Far more than any message of ours needs.
constexpr size_t kMaxCborDepth = 32;

/// The decoder recurses without limit, so this first walks the heads of the items (RFC 8949, section 3) and
/// counts. Items of indefinite length, which we never send, count as too deep.
bool too_deep(const Blob& bytes) {
  std::vector<uint64_t> items_left{1};  // In each container that is open.
  for (size_t at = 0; at < bytes.size() && !items_left.empty() && items_left.size() <= kMaxCborDepth;) {
    if (items_left.back()-- == 0) {
      items_left.pop_back();
      continue;
    }
    const unsigned major = bytes[at] >> 5U;
    const unsigned info = bytes[at++] & 31U;
    if (info > 27) return true;
    uint64_t count = info < 24 ? info : 0;
    for (unsigned left = info < 24 ? 0 : 1U << (info - 24); left != 0 && at < bytes.size(); --left)
      count = count << 8U | bytes[at++];
    count = std::min<uint64_t>(count, bytes.size());
    if (major == 2 || major == 3) at += count;  // A string.
    if (major >= 4 && major <= 6)
      items_left.push_back(major == 4 ? count : major == 5 ? 2 * count : 1);  // An array, a map or a tag.
  }
  return items_left.size() > kMaxCborDepth;
}

Json encode_error(const Error& error) {
  return {{"fault", error.fault},
          {"what", error.what()},
          {"remedy", error.remedy},
          {"code", error.code},
          {"cause", error.cause}};
}

Error decode_error(const Json& fields, const std::string& end) {
  // Only this process's own signals count as an interruption.
  const auto fault = std::min(fields.at("fault").get<Fault>(), Fault::kBroke);
  Error error(fault, fields.at("what").get<std::string>(), fields.at("remedy").get<std::string>());
  error.code = fields.at("code");
  error.cause = fields.value("cause", Cause::kOther);  // A peer of another protocol may refuse without one.
  error.end = end;
  return error;
}

}  // namespace

Peer::Peer(Session& session, std::string name, std::unique_ptr<ByteStream> stream)
    : session_(session), name_(std::move(name)), channel_(std::move(stream)) {}

Peer::~Peer() = default;

HostFacts Peer::own_facts(bool with_rdma) const {
  HostFacts facts = read_host_facts(with_rdma);
  facts.ip = channel_.local_ip().value_or(facts.ip);
  return facts;
}

void Peer::send(const Json& message) { channel_.send(Json::to_cbor(message)); }

Peer::Ticket Peer::ask(std::string_view request, Json arguments) {
  replies_[next_ticket_] = nullptr;
  send({{"kind", "call"}, {"ticket", next_ticket_}, {"request", request}, {"body", std::move(arguments)}});
  return next_ticket_++;
}

void Peer::tell(std::string_view request, Json arguments) {
  send({{"kind", "call"}, {"request", request}, {"body", std::move(arguments)}});
}

Json Peer::await(Ticket ticket) {
  const auto reply = replies_.find(ticket);
  session_.wait_for_peer([&] { return reply->second != nullptr || left_; });
  if (!reply->second) throw Error(Fault::kBroke, name_ + " left before it answered");
  Json body = std::move(*reply->second);
  replies_.erase(reply);
  return body;
}

void Peer::signal(bool flag) { send({{"kind", "signal"}, {"flag", flag}}); }

bool Peer::await_signal() {
  session_.wait_for_peer([&] { return !signals_.empty() || left_; });
  if (signals_.empty()) throw Error(Fault::kBroke, name_ + " left in the middle of a pass");
  const bool flag = signals_.front();
  signals_.erase(signals_.begin());
  return flag;
}

void Peer::leave(const Error* error) noexcept {
  if (std::exchange(left_, true)) return;
  try_to_send(error != nullptr ? Json{{"kind", "failed"}, {"body", encode_error(*error)}}
                               : Json{{"kind", "bye"}});
}

void Peer::try_to_send(const Json& message) noexcept {
  try {
    send(message);
  } catch (const Error&) {
    // A peer that reads nothing learns of it when the channel closes.
  }
}

void Peer::answer(const Json& request) {
  Json body = session_.dispatch(*this, request.at("request").get<std::string>(), request.at("body"));
  if (!request.contains("ticket")) return;
  send({{"kind", "reply"}, {"ticket", request.at("ticket")}, {"body", std::move(body)}});
}

void Peer::handle(const Json& message) {
  const auto& kind = message.at("kind").get_ref<const std::string&>();
  if (kind == "call") {
    // A handler that waits may start another. Our own requests nest only two deep.
    if (++answering_ > kMaxNesting) throw Error(Fault::kBroke, name_ + " has too many requests under way");
    answer(message);
    --answering_;
  } else if (kind == "reply") {
    const auto reply = replies_.find(message.at("ticket").get<Ticket>());
    if (reply == replies_.end())
      throw Error(Fault::kBroke, name_ + " answered a request that was never made");
    reply->second = std::make_unique<Json>(message.at("body"));
  } else if (kind == "signal") {
    if (signals_.size() == kMaxNesting) throw Error(Fault::kBroke, name_ + " is out of step");
    signals_.push_back(message.at("flag").get<bool>());
  } else if (kind == "bye" || kind == "failed") {
    left_ = true;
    if (kind == "failed") throw decode_error(message.at("body"), name_);
    if (answering_ != 0) throw Error(Fault::kBroke, name_ + " left in the middle of a request");
  }
}

void Peer::beat(Time now) noexcept {
  if (left_ || loopback() ||
      now - last_beat_ < std::min<Duration>(session_.timeout() / 4, std::chrono::seconds(1)))
    return;
  last_beat_ = now;
  try_to_send({{"kind", "beat"}});
}

Error Peer::silence() const {
  // The peer's kernel acknowledges the heartbeats even if the process is stopped.
  const std::optional<bool> acknowledged = acknowledged_within(channel_.fd(), session_.timeout() / 2);
  const char* why = !acknowledged   ? (remote ? "it is frozen, or cut off" : "it is frozen")
                    : *acknowledged ? "its host answers, so it is frozen"
                                    : "its host does not answer either, so it is down or cut off";
  return {Fault::kBroke,
          fmt::format("{} has been silent for {:g} s: {}", name_, seconds(session_.timeout()), why)};
}

void Peer::poll(Time now) {
  if (left_) return;
  beat(now);
  while (const std::optional<Blob> bytes = left_ ? std::nullopt : channel_.receive()) {
    if (too_deep(*bytes))
      throw Error(Fault::kBroke, name_ + " sent a malformed control message: it nests too deeply");
    try {
      handle(Json::from_cbor(*bytes));
    } catch (const Json::exception& error) {
      throw Error(Fault::kBroke, fmt::format("{} sent a malformed control message: {}", name_, error.what()));
    }
    last_heard_ = Clock::now();  // After the call, since answering may have taken long.
  }
  if (left_ || loopback()) return;
  if (channel_.ended()) {
    left_ = true;
    throw Error(Fault::kBroke, "lost " + name_ + ": its control connection closed");
  }
  if (now - last_heard_ > session_.timeout()) throw silence();
}

}  // namespace uctool
