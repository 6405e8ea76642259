#include "session/server/acceptor.h"

#include <poll.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "session/rpc/socket.h"

namespace uctool {

std::optional<Acceptor::PendingClient> Acceptor::next(Duration timeout) {
  const auto proved =
      std::find_if(waiting_.begin(), waiting_.end(), [](const Waiting& w) { return w.events == 0; });
  if (proved != waiting_.end()) {
    PendingClient client = std::move(proved->client);
    waiting_.erase(proved);
    return client;
  }

  std::vector<pollfd> polled = {{listener_.get(), POLLIN, 0}};
  for (const Waiting& waiting : waiting_) {
    polled.push_back(
        {waiting.socket ? waiting.socket.get() : waiting.client.stream->fd(), waiting.events, 0});
  }
  throw_if_interrupted();
  poll(polled.data(), polled.size(),
       static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count()));

  const Time now = Clock::now();
  size_t index = 0;
  waiting_.remove_if([&](Waiting& waiting) {
    const bool stirred = polled[++index].revents != 0;
    return now > waiting.deadline || (stirred && !advance(waiting));
  });
  if (polled[0].revents != 0) accept_all();
  return std::nullopt;
}

void Acceptor::accept_all() {
  // Far fewer than kCapacity at a time, so that each client is polled before newer ones can push it out.
  for (size_t accepted = 0; accepted < kCapacity / 8; ++accepted) {
    Fd socket = accept_from(listener_);
    const bool full = socket ? waiting_.size() == kCapacity : errno == EMFILE && !waiting_.empty();
    if (full) waiting_.pop_front();
    if (!socket) return;
    std::string address = remote_name(socket).host;
    waiting_.push_back({{std::move(address), nullptr}, std::move(socket), POLLIN, Clock::now() + kTimeout});
  }
}

bool Acceptor::advance(Waiting& waiting) {
  try {
    if (waiting.socket)
      waiting.client.stream = TlsStream::over(std::move(waiting.socket), TlsRole::kServer, key_);
    waiting.events = waiting.client.stream->shake_hands();
    return true;
  } catch (const Error& error) {
    log_refusal(waiting.client.address + ": refused: " + error.what());
    return false;
  }
}

void Acceptor::log_refusal(const std::string& line) {
  constexpr unsigned kLines = 10;
  if (const Time now = Clock::now(); now > log_period_) {
    log_period_ = now + std::chrono::seconds(10);
    logged_ = 0;
  }
  if (++logged_ <= kLines) log_(logged_ < kLines ? line : line + " (more refusals may follow unlogged)");
}

}  // namespace uctool
