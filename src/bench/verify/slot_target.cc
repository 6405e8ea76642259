#include "bench/verify/slot_target.h"

#include "bench/run/job_fields.h"

namespace uctool {

UCTOOL_FIELDS(SlotMap, op, seed, scratch, ring, working_set)

namespace {

struct StartSlots {
  static constexpr const char* kName = "start_slots";
  using Reply = Done;
  SlotMap map;
  std::optional<uint64_t> handle;
  bool again = false;
};
UCTOOL_FIELDS(StartSlots, map, handle, again)

struct FinishSlots {
  static constexpr const char* kName = "finish_slots";
  using Reply = Done;
  std::vector<uint64_t> scratch_ops;
};
UCTOOL_FIELDS(FinishSlots, scratch_ops)

}  // namespace

bool checks_are_private(const Iface& iface) { return !iface.caps().mapped && !iface.config().uses_gpu(); }

SlotTarget::SlotTarget(Session& session, BufferHost& buffers, AmCounter& messages, Receipts& receipts)
    : receipts_(receipts) {
  serve<StartSlots>(session, [&, this](Peer& peer, const StartSlots& request) {
    checker_.reset();
    region_ = request.handle ? buffers.region(*request.handle) : nullptr;
    request.map.require_fit(peer.connections.size(), region_ ? region_->size() : UINT64_MAX);
    map_ = request.map;
    if (!request.again || !budget_) budget_.emplace(session, checks_are_private(session.iface()));
    receipts_.set_checks(this);
    if (!region_) return messages.expect_slots(peer, map_, *budget_);
    const Buffer& buffer = region_->buffer();
    const std::jthread heartbeats = session.heartbeat_thread_for(buffer.size());
    map_.reset(buffer);
    qp_of_.assign(session.iface().config().max_endpoints, UINT64_MAX);
    for (size_t qp = 0; qp < map_.ring.qps; ++qp) qp_of_[peer.connections[qp]->endpoint().index()] = qp;
    checker_.emplace(session, map_, buffer.host(), buffer.on_gpu() != nullptr ? &buffer : nullptr, *budget_,
                     [&peer, this](uint64_t qp, uint64_t ops) {
                       receipts_.note_checked(peer.connections[qp]->endpoint(), ops);
                     });
  });
  serve<FinishSlots>(session, [&session, this](Peer&, const FinishSlots& request) {
    receipts_.set_checks(nullptr);
    checker_.reset();
    const std::shared_ptr<const Region> region = std::move(region_);
    if (!region || request.scratch_ops.size() != map_.ring.qps) return;
    const std::jthread heartbeats = session.heartbeat_thread_for(region->size());
    map_.audit(region->buffer(), request.scratch_ops);
  });
}

void SlotTarget::start(Peer& peer, const SlotMap& map, const RemoteBuffer* buffer, bool again) {
  call(peer, StartSlots{map, buffer != nullptr ? std::optional(buffer->handle()) : std::nullopt, again});
}

void SlotTarget::finish(Peer& peer, const std::vector<uint64_t>& scratch_ops) {
  call(peer, FinishSlots{scratch_ops});
}

void SlotTarget::submit(const Endpoint& from, const OpRange& range) {
  // Messages were checked as they arrived, ahead of the mark.
  checker_ ? checker_->submit(qp_of_[from.index()], range) : receipts_.note_checked(from, range.count);
}

}  // namespace uctool
