#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/clock.h"
#include "session/host.h"
#include "session/rpc/channel.h"
#include "transport/protocol/connection.h"

namespace uctool {

class Session;
using Json = nlohmann::json;

/// The other end of a control channel, and the connections that reach it. Either end may call the other, and
/// answers calls during any of its own waits. rpc.h has the typed way to call.
class Peer {
 public:
  using Ticket = uint64_t;

  /// With no stream, the peer is this very session.
  Peer(Session& session, std::string name, std::unique_ptr<ByteStream> stream);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// Sends a request without waiting. The peer starts requests in the order that they were sent.
  Ticket ask(std::string_view request, Json arguments);
  /// Sends a request that gets no reply.
  void tell(std::string_view request, Json arguments);
  /// Waits for the reply; an error at the peer is thrown here.
  Json await(Ticket ticket);
  /// Whether the reply has come, so that await() would not wait.
  bool answered(Ticket ticket) const { return replies_.at(ticket) != nullptr; }

  /// Lets one await_signal() at the peer return `flag`.
  void signal(bool flag = false);
  bool await_signal();
  /// Returns once both ends have called it equally often.
  void rendezvous() {
    signal();
    await_signal();
  }
  /// Ends the conversation, telling the peer why if it is for an error.
  void leave(const Error* error = nullptr) noexcept;
  bool left() const { return left_; }

  const std::string& name() const { return name_; }
  bool loopback() const { return channel_.loopback(); }
  /// What to poll for its messages.
  int fd() const { return channel_.fd(); }
  /// read_host_facts(), as this peer would reach this host.
  HostFacts own_facts(bool with_rdma) const;
  Session& session() const { return session_; }

  /// Allows this much more silence before the peer's first message.
  void extend_first_timeout(Duration extra) { last_heard_ += extra; }

  std::vector<std::unique_ptr<Connection>> connections;
  bool remote = false;  ///< Whether a network may lie between, though the stream is not a socket.
  /// While set, any other request from the peer ends the run.
  std::optional<std::string_view> only_request;

 private:
  friend class Session;

  /// Sends a heartbeat if due, and handles what has arrived. Throws if the peer is lost, silent or failed.
  void poll(Time now);
  void beat(Time now) noexcept;
  /// Says, as well as can be told, why nothing has been heard.
  Error silence() const;
  void try_to_send(const Json& message) noexcept;
  void handle(const Json& message);
  void answer(const Json& request);
  void send(const Json& message);

  Session& session_;
  std::string name_;
  Channel channel_;
  Ticket next_ticket_ = 0;
  std::map<Ticket, std::unique_ptr<Json>> replies_;
  std::vector<bool> signals_;  ///< Those that have come and were not yet awaited.
  bool left_ = false;
  size_t answering_ = 0;  ///< The peer's calls that are under way here.
  Time last_heard_ = Clock::now();
  Time last_beat_ = Clock::now();
};

}  // namespace uctool
