#include "session/session.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "session/pairing.h"
#include "session/route.h"
#include "session/rpc/rpc.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A session whose peer is the test.
struct Control : testing::Test {
  Control() {
    std::array<int, 2> pair{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data());
    ours = Fd(pair[0]);
    peer = &session.add_peer("node7", plain_stream(Fd(pair[1]), Fd(dup(pair[1]))));
    serve_pairing(session);
  }

  void send(const Blob& message, std::optional<uint32_t> claimed = {}) const {
    Blob frame = to_blob(claimed.value_or(message.size()));
    frame.insert(frame.end(), message.begin(), message.end());
    ASSERT_EQ(write(ours.get(), frame.data(), frame.size()), std::ssize(frame));
  }
  void expect_failure(const std::string& text) {
    EXPECT_THAT([&] { session.wait_for_peer([] { return false; }); }, ThrowsMessage<Error>(HasSubstr(text)));
  }

  Session session{200ms};
  Fd ours;
  Peer* peer;
};

TEST_F(Control, SilenceEndsAWait) { expect_failure("node7 has been silent"); }

TEST_F(Control, AClosedConnectionEndsAWait) {
  shutdown(ours.get(), SHUT_WR);
  expect_failure("lost node7");
}

TEST_F(Control, ADataWaitWithNoProgressEnds) {
  Session alone(50ms);
  EXPECT_THAT([&] { alone.wait([] { return false; }); }, ThrowsMessage<Error>(HasSubstr("no progress")));
}

TEST_F(Control, AnOverlongMessageIsRefusedUnread) {
  send({}, Channel::kMaxMessage + 1);
  expect_failure("not a control message");
}

TEST_F(Control, DeepNestingIsMalformed) {
  send(Blob(100'000, 0x81));
  expect_failure("malformed");
}

TEST_F(Control, DepthIsCountedPastStringsAndThroughMaps) {
  const auto nested = [](int depth) {
    Json body = Json::array();
    for (int i = 1; i < depth; ++i)
      body = i % 2 == 0 ? Json{{"a", Json::binary(Blob(300, 0x81))}, {"b", body}}
                        : Json::array({1e300, -70000, body});
    return Json::to_cbor({{"kind", "call"}, {"request", "note"}, {"body", body}});
  };
  int taken = 0;
  session.serve("note", [&](Peer&, const Json&) { return ++taken; });
  send(nested(30));
  send(nested(31));
  expect_failure("nests too deeply");
  EXPECT_EQ(taken, 1);
}

TEST_F(Control, DeeplyNestedPiecesOfAStringAreMalformed) {
  send(Blob(100'000, 0x7f));
  expect_failure("malformed");
}

TEST_F(Control, AnotherProtocolIsToldBothVersions) {
  const Json hello = {{"protocol", 999}, {"version", "9.9"}, {"timeout", 1}, {"with_rdma", false}};
  send(Json::to_cbor({{"kind", "call"}, {"ticket", 0}, {"request", "hello"}, {"body", hello}}));
  expect_failure("with protocol 4, and the client 9.9 with protocol 999");
}

TEST_F(Control, APeerThatLeavesEndsItsRequest) {
  session.serve("endless", [this](Peer&, const Json&) -> Json {
    while (true) session.keep_alive();
  });
  send(Json::to_cbor({{"kind", "call"}, {"ticket", 0}, {"request", "endless"}, {"body", nullptr}}));
  send(Json::to_cbor({{"kind", "bye"}}));
  expect_failure("left in the middle");
}

HostFacts host(const std::string& boot_id, std::optional<bool> mlx5) {
  HostFacts facts;
  facts.boot_id = boot_id;
  if (!mlx5) return facts;
  PortFacts& port = facts.rdma.ports.emplace_back();
  port.device = "hca_0";
  port.port = 1;
  port.mlx5 = *mlx5;
  port.active = true;
  port.mtu = 4096;
  return facts;
}

std::string_view chosen(const HostFacts& here, const HostFacts& there) {
  return choose_route({}, {here, there}, "node7").transport->name;
}

TEST(Route, TheBestTransportThatBothEndsHave) {
  EXPECT_EQ(chosen(host("a", true), host("b", true)), "rc_mlx5");
  EXPECT_EQ(chosen(host("a", true), host("b", false)), "rc_verbs");
  EXPECT_EQ(chosen(host("a", {}), host("b", {})), "tcp");
  EXPECT_EQ(chosen(host("a", {}), host("a", {})), "shm");
}

TEST(Route, ADeadFabricDoesNotPassOverTcp) {
  EXPECT_THAT([] { chosen(host("a", true), host("b", {})); },
              ThrowsMessage<Error>(HasSubstr("node7 has no RDMA")));
  HostFacts broken = host("b", {});
  broken.rdma.unusable = {"mlx5_0 (no provider)"};
  EXPECT_THAT([&] { chosen(broken, broken); }, ThrowsMessage<Error>(HasSubstr("no provider")));
}

TEST(Route, WithNoRdmaTheOptionThatAskedForItIsNamed) {
  const auto remedy = [](const PathOptions& path) -> std::string {
    try {
      return choose_route({"", path, {}}, {host("a", {}), host("b", {})}, "node7").device(0);
    } catch (const Error& error) {
      return error.remedy;
    }
  };
  PathOptions path;
  path.ends[0].device = "nosuch9";
  EXPECT_THAT(remedy(path), HasSubstr("no network interface nosuch9"));
  path.mtu = 1024;
  EXPECT_THAT(remedy(path), HasSubstr("--mtu is for RDMA"));
}

}  // namespace
}  // namespace uctool
