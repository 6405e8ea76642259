#include "bench/verify/receipts.h"

#include <algorithm>

#include "bench/verify/am_counter.h"

namespace uctool {
namespace {

/// Marks on a QP are at least this far apart, and further on a fast path.
constexpr uint64_t kLeastSpacing = 64 << 10;
constexpr double kSecondsBetweenMarks = 1e-3;
/// The QPs of a pass share one rate of marks, up to this many of them. Beyond that the total rises.
constexpr size_t kMostQpsSharing = 50;
/// The arrival rate is averaged over at least this long, since the first bytes may go in a burst.
constexpr double kLeastSecondsForRate = 10e-3;

}  // namespace

void Receipts::listen() {
  Iface& iface = session_.iface();
  received_.resize(iface.config().max_endpoints);
  qp_of_.resize(received_.size());
  owed_.reserve(received_.size());
  iface.set_handler(kMarkId, AmHandler::of<&Receipts::on_mark>(*this));
  iface.set_handler(kReceiptId, AmHandler::of<&Receipts::on_receipt>(*this));
  session_.add_task(*this);
}

void Receipts::begin(Peer& peer, size_t qps, Meter* meter) {
  peer_ = &peer;
  meter_ = meter;
  ++pass_;
  start_ = Clock::now();
  spacing_ = kLeastSpacing;
  longest_unmarked_ = std::chrono::milliseconds(20) * (1 + qps / kMostQpsSharing);
  sent_.assign(qps, {});
  for (size_t qp = 0; qp < qps; ++qp) qp_of_[peer.connections[qp]->endpoint().index()] = qp;
  arrived_ = {};
  answered_ = 0;
  check_rate_.reset();
}

uint64_t Receipts::ops_until_due(size_t qp, const Totals& posted, uint64_t size) const {
  return mark_due(qp, posted) ? 1
                              : (sent_[qp].marked + spacing_ - weight(posted) - 1) / weight({1, size}) + 1;
}

Status Receipts::send(Connection& connection, AmId id, const Note& note) noexcept {
  const Note sealed = wire::sealed(note);
  const Iov iov = source_iov(&sealed, sizeof sealed);
  const bool inline_fits = connection.direct(Transfer::kAm, Layout::kShortIov, sizeof sealed);
  return connection.send(inline_fits ? Layout::kShortIov : Layout::kBcopy, id, {}, {&iov, 1}, nullptr);
}

bool Receipts::mark(size_t qp, const Totals& posted, const OpRange& to_check) {
  if (!accepted(session_.checked(send(*peer_->connections[qp], kMarkId, {posted, to_check, 0, pass_}))))
    return false;
  sent_[qp].marked = weight(posted);
  sent_[qp].marked_at = session_.now();
  return true;
}

void Receipts::sync(Peer& peer) {
  begin(peer, peer.connections.size());
  for (size_t qp = 0; qp < sent_.size(); ++qp) session_.wait([&] { return mark(qp, {}); });
  session_.wait([&] { return answered_ == sent_.size(); });
}

void Receipts::on_receipt(Endpoint& from, Message message) noexcept {
  const auto receipt = wire::open<Note>(from, message);
  const size_t qp = qp_of_[from.index()];
  if (!receipt || receipt->pass != pass_ || qp >= sent_.size()) return;
  Sent& sent = sent_[qp];
  arrived_.ops += receipt->totals.ops - sent.arrived.ops;
  arrived_.bytes += receipt->totals.bytes - sent.arrived.bytes;
  if (meter_ != nullptr) meter_->raise_to(arrived_.ops, arrived_.bytes, session_.now());
  sent.arrived = receipt->totals;
  sent.checked = receipt->range.count;
  if (!std::exchange(sent.answered, true)) ++answered_;
  check_rate_ = receipt->check_rate;

  const double rate = static_cast<double>(weight(arrived_)) /
                      std::max(seconds(session_.now() - start_), kLeastSecondsForRate);
  const auto qps = static_cast<double>(sent_.size());
  const double apart = rate / qps * kSecondsBetweenMarks * std::min<double>(qps, kMostQpsSharing);
  spacing_ = std::max(kLeastSpacing, static_cast<uint64_t>(std::min(apart, 1e15)));
}

void Receipts::on_mark(Endpoint& from, Message message) noexcept {
  const auto mark = wire::open<Note>(from, message);
  if (!mark || failure_) return;
  Note& receipt = received_[from.index()].receipt;
  if (receipt.pass != mark->pass) receipt = {.totals = {}, .range = {}, .pass = mark->pass};
  receipt.totals = mark->totals;
  if (mark->range.count == 0) return owe(from.index());
  try {
    if (checks_ == nullptr) throw Error(Fault::kBroke, "a mark asks for a check that was never set up");
    checks_->submit(from, mark->range);
  } catch (const Error& error) {
    failure_ = error;
  }
}

void Receipts::note_checked(const Endpoint& from, uint64_t ops) {
  received_[from.index()].receipt.range.count += ops;
  owe(from.index());
}

void Receipts::owe(uint32_t index) {
  if (!std::exchange(received_[index].owed, true)) owed_.push_back(index);
}

unsigned Receipts::send_receipts() {
  if (failure_) throw Error(*failure_);
  return static_cast<unsigned>(std::erase_if(owed_, [this](uint32_t index) {
    Received& received = received_[index];
    Connection* connection = session_.worker().connection_at(index);
    received.receipt.check_rate = checks_ != nullptr ? checks_->ops_per_s() : 0;
    received.owed =
        connection != nullptr && send(*connection, kReceiptId, received.receipt) == Status::kNoResource;
    return !received.owed;
  }));
}

}  // namespace uctool
