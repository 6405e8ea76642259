// How the endpoints of dc_mlx5 take turns on the pool of DCIs.
#include "transport/mlx5/dc_endpoint.h"

namespace uctool::mlx5 {
namespace {

constexpr uint32_t kMaxReservedPolls = 1U << 14;

}  // namespace

bool DcIface::start_turn(DcEndpoint& endpoint) noexcept {
  if (endpoint.waits_for_dci_ || !endpoint.handle_) return false;
  Dci* dci = endpoint.dci_;
  if (dci == nullptr) {
    dci = waiting_.empty() ? find_idle() : nullptr;
    if (dci == nullptr) {
      ++waits_;
      endpoint.waits_for_dci_ = true;
      waiting_.push(&endpoint);
      return false;
    }
    assign(*dci, &endpoint);
  } else if (std::exchange(dci->polls_reserved, 0) != 0) {
    endpoint.reserved_polls_ -= endpoint.reserved_polls_ / 4;
  } else if (!waiting_.empty()) {
    return false;
  }
  endpoint.turn_end_ = dci->posted() + config().tx_depth;
  return true;
}

/// Searches round-robin, so that the DCI that was assigned longest ago is taken first.
Dci* DcIface::find_idle() noexcept {
  for (size_t tries = dcis_.size(); tries != 0; --tries) {
    Dci& dci = dcis_[cursor_];
    if (++cursor_ == dcis_.size()) cursor_ = 0;
    if (dci.idle() && dci.polls_reserved == 0) return &dci;
  }
  return nullptr;
}

/// Hands drained DCIs to waiting endpoints. An endpoint may never post again, so its reservation lapses after
/// some polls.
void DcIface::serve_waiting() noexcept {
  for (Dci& dci : dcis_) {
    if (waiting_.empty()) return;
    if (dci.polls_reserved != 0) {
      if (--dci.polls_reserved != 0) continue;
      uint32_t& reserved_polls = static_cast<DcEndpoint*>(dci.owner)->reserved_polls_;
      reserved_polls = std::min(2 * reserved_polls, kMaxReservedPolls);
    }
    if (!dci.idle()) continue;
    DcEndpoint* next = waiting_.pop();
    next->waits_for_dci_ = false;
    assign(dci, next);
    dci.polls_reserved = next->reserved_polls_;
  }
}

void DcIface::assign(Dci& dci, DcEndpoint* endpoint) noexcept {
  if (auto* previous = static_cast<DcEndpoint*>(dci.owner)) {
    previous->leave(dci);
    previous->dci_ = nullptr;
  }
  dci.owner = endpoint;
  dci.polls_reserved = 0;
  if (endpoint == nullptr) return;
  endpoint->enter(dci);
  endpoint->dci_ = &dci;
  endpoint->turn_end_ = dci.posted();
  dci.queue.route = endpoint->route_;
}

void DcIface::withdraw(DcEndpoint& endpoint, bool dying) noexcept {
  for (size_t left = std::exchange(endpoint.waits_for_dci_, false) ? waiting_.size() : 0; left != 0; --left) {
    if (DcEndpoint* waiting = waiting_.pop(); waiting != &endpoint) waiting_.push(waiting);
  }
  Dci* dci = endpoint.dci_;
  if (dci == nullptr) return;
  if (!dci->idle()) {
    restart(*dci);
    dci->polls_reserved = 1;  // Completion callbacks may post, and must not take this DCI yet.
    if (dying) {
      dci->discard();
    } else {
      dci->complete(dci->posted(), endpoint.status());
    }
  }
  assign(*dci, nullptr);
}

}  // namespace uctool::mlx5
