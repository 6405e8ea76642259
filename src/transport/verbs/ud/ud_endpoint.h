#pragma once

#include "base/fifo.h"
#include "transport/protocol/wire.h"
#include "transport/verbs/ud/ud_iface.h"

namespace uctool::ud {

/// What an endpoint tells its peer.
struct UdAddress {
  PortAddress port;
  uint32_t qp_number;
  uint32_t qkey;
  uint32_t endpoint;
  uint32_t window;
  uint32_t nonce;  ///< Tells it from earlier endpoints of that index; also its first sequence number.
};

/// Joins a Channel to the interface's QP, and keeps each message until it is acknowledged.
class UdEndpoint final : public Endpoint {
 public:
  explicit UdEndpoint(UdIface& iface);
  ~UdEndpoint() override;

  Blob address() const override;
  void connect(const Blob& peer_address) override;

  [[gnu::always_inline]] Status am_short(AmId id, uint64_t header, const std::byte* data,
                                         size_t length) noexcept override {
    const std::array iov = {source_iov(&header, sizeof header), source_iov(data, length)};
    return post(id, Layout::kShort, iov);
  }
  [[gnu::always_inline]] Status am_short_iov(AmId id, IovList iov) noexcept override {
    return post(id, Layout::kShortIov, iov);
  }
  [[gnu::always_inline]] Status am_bcopy(AmId id, IovList iov) noexcept override {
    return post(id, Layout::kBcopy, iov);
  }
  Status am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept override;

  /// Messages are ordered already.
  void fence() noexcept override {}
  Status flush(Completion* completion) noexcept override;
  void push() noexcept override {
    if (std::exchange(awaited_, false)) ask();
    queue_.ring();
  }

 private:
  friend class UdIface;

  /// What it takes to send a message again. Its header and its copied bytes are in copies_.
  struct Kept {
    uint32_t send = 0;  ///< The queue's number for its latest transmission.
    uint16_t copied = 0;
    uint16_t entries = 0;
    std::array<Iov, kMaxIov> in_place;
  };
  /// Ends once every message before `sequence` is retired.
  struct Waiter {
    uint32_t sequence;
    Completion* completion;
  };

  [[gnu::always_inline]] Status post(AmId id, Layout layout, IovList copied) noexcept {
    const Status status = add(id, layout, copied, {});
    if (!corked()) queue_.ring();
    return status;
  }

  [[gnu::always_inline]] Status add(AmId id, Layout layout, IovList copied, IovList in_place) noexcept {
    const size_t copied_length = total_length(copied);
    const size_t length = copied_length + total_length(in_place);
    if (id >= kAmIds || length > caps_.limit(Transfer::kAm, layout)) return Status::kInvalid;
    if (status() != Status::kOk) return status();
    if (!channel_.has_room() || !queue_.has_room()) return Status::kNoResource;

    Header header = channel_.send(id);
    header.length = static_cast<uint32_t>(length);
    const size_t place = channel_.place(header.sequence);
    gather(copies_.at(place) + sizeof header, copied);
    Kept& kept = kept_[place];
    kept.copied = static_cast<uint16_t>(copied_length);
    kept.entries = static_cast<uint16_t>(in_place.size());
    std::copy(in_place.begin(), in_place.end(), kept.in_place.begin());
    transmit(header);
    ++iface_.datagrams_;
    return Status::kOk;
  }

  [[gnu::always_inline]] void transmit(const Header& header) noexcept {
    const size_t place = channel_.place(header.sequence);
    Kept& kept = kept_[place];
    const Iov head{copies_.at(place), sizeof header + kept.copied, copies_.lkey()};
    seal(head.data, header);
    kept.send = queue_.add(destination_, head, {kept.in_place.data(), kept.entries});
  }

  [[gnu::always_inline]] void seal(std::byte* to, Header header) const noexcept {
    header.token = peer_token_;
    header.endpoint = peer_index_;
    store(to, wire::sealed(header));
  }

  /// Asks the peer to acknowledge at once all that was sent.
  void ask() noexcept;
  /// Queues the retransmissions and the report that are due, as far as there is room.
  void send_due() noexcept;
  void wake() noexcept;
  void abort() noexcept override;
  /// Stops using the callers' buffers and the interface's.
  void let_go() noexcept;

  // What the interface calls. Those that return a number return a count of events.
  bool accepts(const Header& header) const noexcept {
    return header.token == token_ && route_ && !failed(status());
  }
  unsigned on_datagram(const Header& header, uint32_t slot) noexcept;
  void deliver(uint32_t slot) noexcept;
  void tick(Clock::time_point now) noexcept;
  unsigned serve() noexcept;
  bool stays_awake() noexcept;

  UdIface& iface_;
  DatagramQueue& queue_;
  uint32_t nonce_;
  Channel channel_;
  RegisteredArray copies_;
  std::vector<Kept> kept_;
  Fifo<Waiter> waiters_;
  Handle<ibv_ah> route_;
  Destination destination_;
  uint32_t token_ = 0;
  uint32_t peer_token_ = 0;
  uint16_t peer_index_ = 0;
  bool awaited_ = false;  ///< A completion waits for a message of the open batch.
  bool awake_ = false;
};

}  // namespace uctool::ud
