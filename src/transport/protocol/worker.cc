#include "transport/protocol/worker.h"

namespace uctool {

Worker::Worker(std::unique_ptr<Iface> iface)
    : iface_(std::move(iface)), connections_(iface_->config().max_endpoints) {
  awake_.reserve(connections_.size());
  iface_->set_handler(wire::kFragmentId, AmHandler::of<&Worker::on_fragment>(*this));
  iface_->set_handler(wire::kRequestId, AmHandler::of<&Worker::on_request>(*this));
  iface_->set_handler(wire::kReplyId, AmHandler::of<&Worker::on_reply>(*this));
}

unsigned Worker::advance_connections() noexcept {
  unsigned events = 0;
  for (size_t i = 0; i < awake_.size();) {
    Connection& connection = *awake_[i];
    events += connection.advance();
    if (connection.busy()) {
      ++i;
    } else {
      connection.awake_ = false;
      awake_[i] = awake_.back();
      awake_.pop_back();
    }
  }
  return events;
}

void Worker::fence() noexcept {
  for (Connection* connection : connections_) {
    if (connection != nullptr) connection->fence();
  }
}

Status Worker::flush(Completion* completion) noexcept {
  Status worst = Status::kOk;
  for (Connection* connection : connections_) {
    if (connection != nullptr) worst = std::max(worst, connection->flush(completion));
  }
  return worst;
}

void Worker::on_fragment(Endpoint& from, Message message) noexcept {
  const auto fragment = wire::open<wire::Fragment>(from, message);
  if (!fragment) return;
  if (fragment->id >= kUserAmIds || !within(fragment->offset, message.length, fragment->total)) {
    (void)from.fail(Status::kCorrupt, "a fragment does not fit its active message");
    return;
  }
  iface_->deliver(static_cast<AmId>(fragment->id), from,
                  {message.data, message.length, fragment->offset, fragment->total});
}

void Worker::on_request(Endpoint& from, const Message& message) noexcept {
  Connection& connection = *connections_[from.index()];
  connection.server_.on_request(message);
  if (connection.server_.owing() || connection.stage_ != nullptr) connection.wake();
}

void Worker::on_reply(Endpoint& from, const Message& message) noexcept {
  connections_[from.index()]->client_.on_reply(message);
}

}  // namespace uctool
