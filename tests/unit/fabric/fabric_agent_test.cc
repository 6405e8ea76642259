#include <gmock/gmock.h>
#include <sys/socket.h>

#include <future>

#include "fabric/run/agent.h"
#include "fabric/run/flow_fields.h"

namespace uctool::fabric {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Sends one request to a server's far end, and expects it to end the run.
void expect_refusal(bool trusted, const char* request, const Json& body, const char* why) {
  std::array<int, 2> pair{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()), 0);
  Quotas quotas({});
  const ClientContext client_context{quotas, *quotas.take_slot(), "127.0.0.1", trusted};
  const auto server = std::async(std::launch::async, [&] {
    respond(plain_stream(Fd(pair[0])), &client_context, [](Node& node) { serve_agent(node.session); });
  });
  Session client(30s);
  Peer& peer = client.add_peer("the server", plain_stream(Fd(pair[1])));
  EXPECT_THAT([&] { peer.await(peer.ask(request, body)); }, ThrowsMessage<Error>(HasSubstr(why)));
}

Json flow_to(const char* host) {
  Plan plan;
  plan.connect.destination = {host, 0, {}};  // Nothing can listen on port 0.
  return {{"plan", plan}};
}

TEST(FabricAgent, AnOpenServerSendsToNoThirdHost) {
  expect_refusal(/*trusted=*/false, "prepare_flow", flow_to("127.0.0.2"), "sends only to its client");
}

TEST(FabricAgent, NothingEscapesAServersLimits) {
  expect_refusal(/*trusted=*/true, "start_server", {{"port", 0}}, "starts no other server");
  expect_refusal(/*trusted=*/true, "prepare_flow", flow_to(""), "malformed");
  expect_refusal(/*trusted=*/true, "run_flow", nullptr, "no flow is ready");
}

TEST(Node, AFarEndCannotHaveItsClientExit) {
  const auto obey = [] {
    Node client(30s);
    Peer& peer = client.session.add_peer("the far end", nullptr);
    try {
      peer.await(peer.ask("die", nullptr));
    } catch (const Error&) {
      _exit(4);
    }
  };
  EXPECT_EXIT(obey(), testing::ExitedWithCode(4), "");
}

}  // namespace
}  // namespace uctool::fabric
