#include "session/launch/host_pool.h"

#include <poll.h>

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>

#include "base/interrupt.h"

namespace uctool {

using namespace std::chrono_literals;

struct HostPool::Member {
  explicit Member(Duration timeout) : session(timeout) {}

  bool busy() const { return visit.valid() || then; }

  Session session;
  std::optional<FarEnd> far_end;
  bool alive = false;
  std::future<void> visit;  ///< While it is valid, the session is that thread's.
  Peer::Ticket ticket = 0;
  Then then;
};

HostPool::HostPool(size_t hosts, Duration timeout, std::function<void(size_t, const Error&)> lost)
    : lost_(std::move(lost)), poll_all_every_(std::min<Duration>(timeout / 8, 250ms)) {
  for (size_t host = 0; host < hosts; ++host)
    members_.emplace_back(std::make_unique<Member>(timeout))->session.cancelled = &cancelled_;
}

HostPool::~HostPool() {
  cancelled_ = true;
  // In parallel, since each ssh child is given a moment to exit.
  std::vector<std::future<void>> closing;
  for (auto& member : members_) {
    closing.push_back(std::async(std::launch::async | std::launch::deferred, [&member] { member.reset(); }));
  }
}

bool HostPool::alive(size_t host) const { return members_[host]->alive; }

void HostPool::connect(size_t host, const Destination& destination, const Visit& visit) {
  Member& member = *members_[host];
  member.alive = true;
  // A launcher must start in this thread, since a Child is killed when the thread that started it ends.
  if (!destination.launcher.empty()) member.far_end.emplace(member.session, destination);
  member.visit = std::async(std::launch::async, [&member, host, destination, visit] {
    if (!member.far_end) member.far_end.emplace(member.session, destination);
    visit(host, *member.far_end);
  });
  if (Clock::now() >= next_poll_all_) progress(0s);
}

void HostPool::visit(size_t host, const Visit& visit) {
  Member& member = *members_[host];
  if (!member.alive) return;
  member.visit = std::async(std::launch::async, [&member, host, visit] { visit(host, *member.far_end); });
  if (Clock::now() >= next_poll_all_) progress(0s);
}

void HostPool::ask(size_t host, std::string_view request, Json arguments, Then then) {
  Member& member = *members_[host];
  if (!member.alive) return then(nullptr);
  member.ticket = member.far_end->peer().ask(request, std::move(arguments));
  member.then = std::move(then);
}

void HostPool::settle(Duration most) {
  const Time deadline = Clock::now() + most;
  const auto any = [&](auto test) { return std::any_of(members_.begin(), members_.end(), test); };
  while (Clock::now() < deadline && any([](const auto& member) { return member->busy(); }))
    progress(any([](const auto& member) { return member->visit.valid(); }) ? 5ms : poll_all_every_);
}

void HostPool::progress(Duration wait) {
  std::vector<pollfd> polled;
  polled.reserve(members_.size());
  for (const auto& member : members_)
    polled.push_back(
        {member->alive && !member->visit.valid() ? member->far_end->peer().fd() : -1, POLLIN, 0});
  poll(polled.data(), polled.size(),
       static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
  throw_if_interrupted();
  const bool all = Clock::now() >= next_poll_all_;
  if (all) next_poll_all_ = Clock::now() + poll_all_every_;
  for (size_t host = 0; host < members_.size(); ++host) {
    const Member& member = *members_[host];
    const bool due = member.visit.valid() ? member.visit.wait_for(0s) == std::future_status::ready
                                          : all || polled[host].revents != 0;
    if (member.alive && due) attend(host);
  }
}

void HostPool::attend(size_t host) {
  Member& member = *members_[host];
  std::optional<Json> reply;
  try {
    if (member.visit.valid()) member.visit.get();
    member.session.keep_alive();
    Peer& peer = member.far_end->peer();
    if (member.then && peer.answered(member.ticket)) reply = peer.await(member.ticket);
    if (peer.left()) throw Error(Fault::kBroke, peer.name() + " left");
  } catch (const Error& error) {
    throw_if_interrupted();
    member.alive = false;
    if (member.far_end) member.far_end->peer().leave(&error);
    lost_(host, error);
  }
  if (member.then && (reply || !member.alive)) std::exchange(member.then, nullptr)(reply ? &*reply : nullptr);
}

}  // namespace uctool
