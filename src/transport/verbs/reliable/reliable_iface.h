#pragma once

#include <infiniband/mlx5dv.h>

#include <unordered_map>
#include <vector>

#include "transport/verbs/device/device.h"
#include "transport/verbs/reliable/send_tracker.h"

namespace uctool {

class LoopbackTrial;
class ReliableIface;

/// Starts every active message on a reliable transport. It is in the payload because iWARP has no
/// immediate data.
struct AmHeader {
  static constexpr AmId kCreditsOnly = 0xff;

  /// The fields are the handler's id, the credits returned, the receiver's endpoint name, and a check that is
  /// their xor. So the part that never changes on a connection can be encoded once.
  static uint64_t addressed_to(uint64_t endpoint) noexcept {
    return endpoint << 32 | (endpoint ^ kSeal) << 48;
  }
  static uint64_t encode(uint64_t addressed, uint64_t id, uint64_t credits) noexcept {
    return addressed ^ (id | credits << 16 | (id ^ credits) << 48);
  }

  bool intact() const noexcept { return (id ^ credits ^ endpoint ^ kSeal) == check; }

  uint16_t id;
  uint16_t credits;
  uint16_t endpoint;
  uint16_t check;

 private:
  static constexpr uint16_t kSeal = 0xa55a;
};

/// What every reliable endpoint tells its peer, whatever kind of QP it has.
struct ReliableAddress {
  PortAddress port;
  uint64_t flush_address;  ///< A byte that the peer reads to flush.
  uint32_t flush_rkey;
  uint32_t qp_number;
  uint32_t psn;
  uint32_t endpoint;  ///< The endpoint's ReliableEndpoint::name_.
  uint32_t window;    ///< Messages that the peer may send before it gets credits back.
  uint32_t segment;
  uint32_t max_message;
  uint32_t max_reads;  ///< This end's max_dest_rd_atomic.
  uint32_t atomics;
  uint32_t unused;
};

/// The part of a reliable endpoint that does not depend on how work requests are written: its peer's
/// facts, and the credits that keep the peer's SRQ from running dry.
class ReliableEndpoint : public Endpoint {
 public:
  ~ReliableEndpoint() override;

 protected:
  explicit ReliableEndpoint(ReliableIface& iface);

  ReliableAddress describe_self(uint32_t qp_number, uint32_t psn) const;
  /// Takes the peer's facts, and lowers caps() to what both ends can do.
  void meet(const ReliableAddress& peer);

  /// The header of a message that is certain to be posted. It takes the owed credits along.
  uint64_t take_header(AmId id) noexcept {
    const uint64_t header = AmHeader::encode(addressed_, id, owed_);
    owed_ = 0;
    return header;
  }
  /// Sends the owed credits in a message of their own, if there is room.
  virtual void send_credits() noexcept = 0;

  ReliableIface& iface_;
  ReliableAddress peer_{};
  uint32_t credits_ = 0;

 private:
  friend class ReliableIface;

  /// What messages address it by: its index, and above that a count of the endpoints that have had the index,
  /// so that a late message for one of those is dropped.
  uint16_t name_;
  uint64_t addressed_ = 0;  ///< AmHeader::addressed_to() the peer.
  uint16_t owed_ = 0;
  bool queued_ = false;  ///< Whether it is in ReliableIface::owing_.
};

/// What rc_verbs and the mlx5 transports share: a send CQ, a receive CQ, an SRQ, and bounce buffers. A
/// subclass posts to the queues and polls them.
class ReliableIface : public DeviceIface {
 public:
  /// The most receive CQEs that one poll handles before it posts their buffers again.
  static constexpr size_t kPollBatch = 16;
  static constexpr size_t kSmallBuffer = 128;

  ibv_cq* send_cq() const noexcept { return send_cq_.get(); }
  ibv_cq* receive_cq() const noexcept { return receive_cq_.get(); }
  ibv_srq* srq() const noexcept { return srq_.get(); }

  /// A tracker for a send queue. `index` is below IfaceConfig::max_endpoints, and unique among the live
  /// queues.
  SendTracker make_tracker(size_t index) const {
    return {config().tx_depth, {replies_.at(index), 0, replies_.lkey()}};
  }

  BufferPool& buffers_for(size_t length) noexcept {
    return length <= kSmallBuffer ? small_buffers_ : segments_;
  }
  /// Where replies that nobody wants are put.
  Iov discard(size_t length) const noexcept { return {sink_.at(0), length, sink_.lkey()}; }

  /// The longest read or atomic reply that is scattered to a CQE; 0 for none.
  size_t max_inline_reply() const noexcept { return max_inline_reply_; }
  /// How the reply to an atomic of this width is to be read.
  SendRecord::Reply atomic_reply(size_t bytes) const noexcept { return atomic_replies_[bytes / 8]; }
  void count_indirect_atomic() noexcept { ++totals_.indirect_atomics; }

  /// Routes a QP's send CQEs to a tracker.
  void watch(uint32_t qp_number, SendTracker& tracker);
  /// Call it just before destroying a QP.
  virtual void quiesce(ibv_qp* /*qp*/) noexcept {}
  /// Call it just after destroying a QP, whose number may be used again.
  virtual void forget(uint32_t qp_number) noexcept;

  Counters counters() const override;

 protected:
  ReliableIface(const IfaceConfig& config, const Device::Opener& open);

  /// Makes a QP that sends. `direct` is for mlx5 devices only.
  Handle<ibv_qp> create_qp(ibv_qp_init_attr_ex attributes, mlx5dv_qp_init_attr direct = {});
  /// Finds the byte order of atomic replies that come in a CQE.
  void learn_reply_order(LoopbackTrial& trial);

  /// `max_inline` is what one work request can hold, transport header included.
  void set_caps(size_t max_inline, size_t max_sge, uint16_t atomics);
  /// The atomics of plain verbs, if the device has them.
  uint16_t standard_atomics() const;

  /// Null once the QP is destroyed, or its owner has failed.
  SendTracker* tracker_of(uint32_t qp_number) noexcept;
  [[gnu::cold]] void on_error(uint32_t qp_number, ibv_wc_status status, uint32_t vendor_error) noexcept;

  size_t receive_slots() const noexcept { return receive_slots_; }
  /// Laid out so that the payload after the header starts on a cache line.
  Iov receive_buffer(size_t slot) const noexcept {
    return {receive_buffers_.at(slot) + 64 - sizeof(AmHeader), sizeof(AmHeader) + segment_,
            receive_buffers_.lkey()};
  }
  /// Handles one received message. `data` is in the slot's buffer, unless the CQE holds it.
  void on_message(const std::byte* data, size_t length, size_t slot) noexcept;
  /// Sends the credits that are due. Call it after each poll, once the buffers are posted again.
  void return_credits() noexcept {
    if (!owing_.empty()) send_owed_credits();
  }

  /// For counters(). What the trials add while the interface opens is taken off again.
  struct Totals {
    uint64_t inline_reply_qps = 0;
    uint64_t inline_replies = 0;
    uint64_t indirect_keys = 0;
    uint64_t indirect_atomics = 0;
  };
  Totals totals_;

 private:
  friend class ReliableEndpoint;

  void send_owed_credits() noexcept;

  size_t max_inline_reply_;
  std::array<SendRecord::Reply, 2> atomic_replies_{SendRecord::Reply::kBigEndianWord32,
                                                   SendRecord::Reply::kWord64};
  size_t segment_;
  size_t receive_slots_;
  uint32_t window_;
  uint64_t received_ = 0;
  RegisteredArray scratch_;
  RegisteredArray sink_;
  RegisteredArray replies_;
  RegisteredArray receive_buffers_;
  BufferPool small_buffers_;
  BufferPool segments_;
  Handle<ibv_cq> send_cq_;
  Handle<ibv_cq> receive_cq_;
  Handle<ibv_srq> srq_;
  std::unordered_map<uint32_t, SendTracker*> trackers_;
  std::pair<uint32_t, SendTracker*> last_tracker_{UINT32_MAX, nullptr};
  std::vector<ReliableEndpoint*> owing_;
  std::vector<uint8_t> generations_;  ///< By endpoint index.
};

}  // namespace uctool
