#include "transport/verbs/ud/ud_endpoint.h"

namespace uctool::ud {
namespace {

constexpr uint32_t kMinMtu = 256;

/// Header::token for one direction. It changes if either endpoint is replaced.
constexpr uint32_t token_for(uint32_t receiver, uint32_t sender) { return receiver * 0x9e3779b1U + sender; }

}  // namespace

UdEndpoint::UdEndpoint(UdIface& iface)
    : Endpoint(iface),
      iface_(iface),
      queue_(iface.queue_),
      nonce_(static_cast<uint32_t>(random_word())),
      channel_(iface.window_, nonce_, iface.timeout_),
      // A stride that is a power of two would put all the headers in the same few cache sets.
      copies_(iface.device(), channel_.ring_size(), iface.config().path.mtu + 64),
      kept_(channel_.ring_size()),
      waiters_(2 * channel_.ring_size()) {}

UdEndpoint::~UdEndpoint() {
  let_go();
  std::erase(iface_.awake_, this);
}

Blob UdEndpoint::address() const {
  return to_blob(UdAddress{iface_.device().address(), queue_.qp_number(), queue_.qkey(), index(),
                           iface_.window_, nonce_});
}

void UdEndpoint::connect(const Blob& peer_address) {
  const auto peer = from_blob<UdAddress>(peer_address);
  if (peer.port.mtu < kMinMtu || peer.window == 0 || peer.endpoint >= kMaxEndpoints) {
    throw Error(Fault::kCannotStart, "the peer sent a malformed address");
  }
  if (route_) throw Error(Fault::kMisuse, "the endpoint is connected already");
  route_ = iface_.device().address_handle(peer.port);
  destination_ = {route_.get(), peer.qp_number, peer.qkey};
  token_ = token_for(nonce_, peer.nonce);
  peer_token_ = token_for(peer.nonce, nonce_);
  peer_index_ = static_cast<uint16_t>(peer.endpoint);
  channel_.connect(peer.window, peer.nonce);
  for (size_t& limit : caps_.limits[static_cast<size_t>(Transfer::kAm)]) {
    limit = std::min(limit, peer.port.mtu - sizeof(Header));
  }
}

Status UdEndpoint::am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept {
  if (iov.size() > caps_.max_iov || header.length > caps_.max_header) return Status::kInvalid;
  if (waiters_.full() && !failed(status())) return Status::kNoResource;
  if (const Status status = add(id, Layout::kZcopy, {&header, 1}, iov); status != Status::kOk) return status;
  if (completion != nullptr) {
    waiters_.push({channel_.next(), completion});
    awaited_ = true;
  }
  if (!corked()) push();
  return hold(completion);
}

Status UdEndpoint::flush(Completion* completion) noexcept {
  if (failed(status())) return status();
  if (channel_.idle()) return Status::kOk;
  if (completion != nullptr) {
    if (waiters_.full()) return Status::kNoResource;
    waiters_.push({channel_.next(), completion});
  }
  awaited_ = true;
  push();
  return hold(completion);
}

void UdEndpoint::ask() noexcept {
  if (!channel_.unasked() || failed(status())) return;
  if (const size_t last = channel_.place(channel_.next() - 1); queue_.unrung(kept_[last].send)) {
    auto header = load<Header>(copies_.at(last));
    channel_.ask_in(header);
    seal(copies_.at(last), header);
  } else {
    channel_.ask();
    send_due();
    if (channel_.report_due()) wake();
  }
}

void UdEndpoint::send_due() noexcept {
  while (channel_.resend_due() && queue_.has_urgent_room()) {
    // The peer has seen a later datagram, so the device has read this one and its header may change.
    Header header = channel_.resend();
    const auto old = load<Header>(copies_.at(channel_.place(header.sequence)));
    header.id = old.id;
    header.length = old.length;
    transmit(header);
    ++iface_.retransmissions_;
  }
  if (channel_.report_due() && queue_.has_urgent_room()) {
    Iov report = queue_.scratch();
    const Header header = channel_.report(report.data + sizeof(Header));
    seal(report.data, header);
    report.length = sizeof header + header.length;
    queue_.add(destination_, report);
  }
}

void UdEndpoint::wake() noexcept {
  if (!std::exchange(awake_, true)) iface_.awake_.push_back(this);
}

unsigned UdEndpoint::on_datagram(const Header& header, uint32_t slot) noexcept {
  using enum Channel::Arrival;
  wake();
  const Channel::Arrival arrival = channel_.receive(header, queue_.datagram(slot) + sizeof header, slot);
  if (arrival == kHeld) return 1;
  if (arrival == kNext) {
    unsigned events = 0;
    for (std::optional next = slot; next; next = channel_.take_held(), ++events) deliver(*next);
    return events;
  }
  queue_.give_back(slot);
  if (arrival == kDuplicate) ++iface_.duplicates_;
  if (arrival == kImpossible) {
    (void)fail(Status::kCorrupt, "a datagram has a sequence number or an acknowledgement outside the window");
  }
  return 0;
}

void UdEndpoint::deliver(uint32_t slot) noexcept {
  const std::byte* data = queue_.datagram(slot);
  const auto header = load<Header>(data);
  if (!failed(status()))
    iface_.deliver(header.id, *this, {data + sizeof header, header.length, 0, header.length});
  queue_.give_back(slot);
}

void UdEndpoint::tick(Clock::time_point now) noexcept {
  channel_.tick(now);
  if (channel_.report_due()) wake();
}

unsigned UdEndpoint::serve() noexcept {
  if (failed(status())) return 0;
  const uint32_t first = channel_.retired();
  // Even an acknowledged message may have a retransmission in the send queue.
  while (channel_.retired() != channel_.acknowledged() &&
         !queue_.sending(kept_[channel_.place(channel_.retired())].send)) {
    channel_.retire();
  }
  while (!waiters_.empty() && !before(channel_.retired(), waiters_.front().sequence)) {
    release(waiters_.pop().completion, Status::kOk);
  }
  if (!failed(status())) send_due();
  return channel_.retired() - first;
}

bool UdEndpoint::stays_awake() noexcept {
  awake_ = !failed(status()) &&
           (channel_.retired() != channel_.acknowledged() || channel_.resend_due() || channel_.report_due());
  return awake_;
}

void UdEndpoint::let_go() noexcept {
  queue_.drain();  // The QP serves other endpoints, so it cannot be stopped.
  channel_.drop_held([this](uint32_t slot) { queue_.give_back(slot); });
}

void UdEndpoint::abort() noexcept {
  let_go();
  while (!waiters_.empty()) release(waiters_.pop().completion, status());
}

}  // namespace uctool::ud
