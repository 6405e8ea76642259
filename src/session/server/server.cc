#include "session/server/server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "session/server/acceptor.h"
#include "session/session.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;

/// A client's process exits with 0, or with this plus its Fault.
constexpr int kFailed = 1;

/// Charges every buffer of this process to one client's slot.
class ClientBudget final : public MemoryBudget {
 public:
  ClientBudget(Quotas& quotas, size_t slot) : quotas_(quotas), slot_(slot) { Buffer::set_budget(this); }
  ~ClientBudget() override { Buffer::set_budget(nullptr); }

  void charge(size_t bytes) override { quotas_.charge_memory(slot_, bytes); }
  void refund(size_t bytes) noexcept override { quotas_.refund_memory(slot_, bytes); }

 private:
  Quotas& quotas_;
  size_t slot_;
};

class Server {
 public:
  Server(Fd listener, const ServerPlan& plan, const ServerHooks& hooks)
      : plan_(plan), hooks_(hooks), quotas_(plan.limits) {
    const SocketName name = local_name(listener);
    acceptor_.emplace(std::move(listener), plan.key, hooks.log);
    hooks.log(fmt::format("listening on {} port {}, {}", name.host, name.port,
                          plan.key.open() ? "open to anyone" : "with the key from " + plan.key.origin));
  }

  void run() {
    // A run with several threads is several clients, all of which connect before any finishes.
    while (!plan_.once || !outcome_ || !clients_.empty()) {
      std::optional<Acceptor::PendingClient> client = acceptor_->next(clients_.empty() ? 500ms : 20ms);
      reap();
      if (client) admit(std::move(*client));
      if (!outcome_ && clients_.empty() && Clock::now() > plan_.give_up) return;
    }
    if (*outcome_ != 0)
      throw Error(std::min(static_cast<Fault>(*outcome_ - kFailed), Fault::kBroke), "the run failed");
  }

 private:
  struct Client {
    std::string address;
    size_t slot;
  };

  /// A client's failure or crash ends only its own process.
  void admit(Acceptor::PendingClient client) {
    const std::optional<size_t> slot = quotas_.take_slot();
    if (!slot) {
      return turn_away(
          std::move(client),
          {Fault::kCannotStart, fmt::format("the server has its limit of {} clients", plan_.limits.clients),
           "try again later, or start the server with a larger --max-clients"});
    }
    const pid_t server = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
      acceptor_.reset();
      const bool bound = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server;
      _exit(bound ? serve(std::move(client), *slot) : kFailed + static_cast<int>(Fault::kBroke));
    }
    if (pid > 0) {
      clients_[pid] = {client.address, *slot};
    } else {
      const Error error = call_failed("fork");
      quotas_.free_slot(*slot);
      turn_away(std::move(client), error);
    }
  }

  void turn_away(Acceptor::PendingClient client, const Error& why) {
    hooks_.log(client.address + ": refused: " + why.what());
    Session session(1s);
    session.add_peer(client.address, std::move(client.stream)).leave(&why);
  }

  int serve(Acceptor::PendingClient client, size_t slot) {
    ClientBudget budget(quotas_, slot);
    const Time start = Clock::now();
    const auto log = [&](const std::string& how) {
      hooks_.log(fmt::format("{}: after {:.1f} s: {}", client.address, seconds(Clock::now() - start), how));
    };
    try {
      hooks_.respond(std::move(client.stream), {quotas_, slot, client.address, !plan_.key.open()});
      log("done");
      return 0;
    } catch (const Error& error) {
      log(error.what());
      return kFailed + static_cast<int>(error.fault);
    }
  }

  void reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto client = clients_.extract(pid);
      if (!client) continue;
      quotas_.free_slot(client.mapped().slot);
      if (WIFSIGNALED(status))
        hooks_.log(
            fmt::format("{}: its process died of signal {}", client.mapped().address, WTERMSIG(status)));
      if (outcome_.value_or(0) == 0)
        outcome_ = WIFEXITED(status) ? WEXITSTATUS(status) : kFailed + static_cast<int>(Fault::kBroke);
    }
  }

  const ServerPlan& plan_;
  const ServerHooks& hooks_;
  Quotas quotas_;
  std::optional<Acceptor> acceptor_;
  std::map<pid_t, Client> clients_;
  std::optional<int> outcome_;  ///< Of the first client that failed, else 0; empty until one has ended.
};

}  // namespace

void run_server(const ServerPlan& plan, const ServerHooks& hooks) {
  Server(listen_on(plan.address, plan.port), plan, hooks).run();
}

JobServer::JobServer(uint16_t port, std::optional<Duration> timeout,
                     const decltype(ServerHooks::respond)& respond) {
  Fd listener = listen_on("", port);
  plan_.port = local_name(listener).port;
  plan_.key = {random_secret(), "the job"};
  plan_.limits.clients = ServerLimits::kMostClients;
  plan_.limits.qps = UINT32_MAX;
  plan_.once = timeout.has_value();
  if (timeout) plan_.give_up = Clock::now() + *timeout;
  child_.emplace([&](const Fd& /*closed_when_it_ends*/) {
    Server(std::move(listener), plan_, {respond, [](const std::string&) {}}).run();
    return 0;
  });
}

void JobServer::wait() { wait_for_fd(child_->take_stream()->fd(), POLLIN, Time::max()); }

}  // namespace uctool
