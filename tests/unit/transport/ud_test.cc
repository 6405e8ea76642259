#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>

#include "transport/registry.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;

/// An interface on the software NIC that keeps the first word of each message.
struct UdSide {
  explicit UdSide(uint32_t mtu = 4096) {
    IfaceConfig config{"ud_verbs", {.device = "mlx5_0", .port = 1, .mtu = mtu}, {}, 2};
    assign(config.settings, "ud.window=8");
    assign(config.settings, "ud.timeout_us=100");
    iface = open_iface(config);
    iface->set_handler(0, AmHandler::of<&UdSide::on_message>(*this));
    endpoint = iface->create_endpoint();
  }

  void on_message(Endpoint& /*from*/, const Message& message) {
    words.push_back(load<uint64_t>(message.data));
  }
  Status send(uint64_t word) const { return endpoint->am_short(0, word, nullptr, 0); }
  /// Polls for many time-outs, and returns the number of events.
  unsigned linger() const {
    unsigned events = 0;
    const auto stop = std::chrono::steady_clock::now() + 30ms;
    while (std::chrono::steady_clock::now() < stop) events += iface->progress();
    return events;
  }

  std::unique_ptr<Iface> iface;
  std::unique_ptr<Endpoint> endpoint;
  std::vector<uint64_t> words;
};

class OnModelUd : public testing::Test {
 protected:
  void SetUp() override { join(*a_.endpoint, *b_.endpoint); }

  static void join(Endpoint& one, Endpoint& other) {
    one.connect(other.address());
    other.connect(one.address());
  }

  template <class Done>
  bool progress_until(Done done) {
    const auto stop = std::chrono::steady_clock::now() + 20s;
    while (!done()) {
      if (std::chrono::steady_clock::now() > stop) return false;
      a_.iface->progress();
      b_.iface->progress();
    }
    return true;
  }
  bool flush(Endpoint& endpoint) {
    return progress_until([&] { return endpoint.flush(nullptr) == Status::kOk; });
  }

  UdSide a_;
  UdSide b_{256};
};

TEST_F(OnModelUd, TheSmallerMtuLimitsMessages) {
  const std::array<std::byte, 225> bytes{};
  Iov iov = source_iov(bytes.data(), bytes.size());
  EXPECT_EQ(a_.endpoint->am_bcopy(0, {&iov, 1}), Status::kInvalid);
  --iov.length;
  EXPECT_EQ(a_.endpoint->am_bcopy(0, {&iov, 1}), Status::kOk);
  EXPECT_TRUE(flush(*a_.endpoint));
  EXPECT_EQ(b_.words.size(), 1U);
}

TEST_F(OnModelUd, AnEndpointMayBeConnectedToItself) {
  const auto endpoint = a_.iface->create_endpoint();
  endpoint->connect(endpoint->address());
  for (uint64_t word = 0; word < 20; ++word) {
    ASSERT_TRUE(progress_until([&] { return endpoint->am_short(0, word, nullptr, 0) == Status::kOk; }));
  }
  EXPECT_TRUE(flush(*endpoint));
  ASSERT_EQ(a_.words.size(), 20U);
  EXPECT_EQ(a_.words.back(), 19U);
}

TEST_F(OnModelUd, ABusyPeerStopsTheWindowAndCausesNeitherProgressNorRetransmission) {
  for (uint64_t word = 0; word < 8; ++word) ASSERT_EQ(a_.send(word), Status::kOk);
  EXPECT_EQ(a_.linger(), 0U);
  EXPECT_EQ(a_.send(8), Status::kNoResource);
  EXPECT_TRUE(flush(*a_.endpoint));
  EXPECT_THAT(b_.words, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(a_.iface->counters().at("ud.datagrams"), 8U);
  EXPECT_EQ(a_.iface->counters().at("ud.retransmissions"), 0U);
}

TEST_F(OnModelUd, ZcopyAndFlushCompleteOnlyOnceAcknowledged) {
  const Region region(*a_.iface, 64, Access::kLocal);
  const Iov iov = region.iov(0, 64);
  Completion done;
  ASSERT_EQ(a_.endpoint->am_zcopy(0, {}, {&iov, 1}, &done), Status::kInProgress);
  ASSERT_EQ(a_.endpoint->flush(&done), Status::kInProgress);
  a_.linger();
  EXPECT_EQ(done.count, 2U);
  EXPECT_TRUE(progress_until([&] { return done.count == 0; }));
  EXPECT_EQ(done.status, Status::kOk);
  EXPECT_EQ(b_.words.size(), 1U);
}

TEST_F(OnModelUd, AFailedEndpointEndsItsCompletionsAndSparesTheOthers) {
  const auto near = a_.iface->create_endpoint();
  const auto far = b_.iface->create_endpoint();
  join(*near, *far);
  Completion done;
  ASSERT_EQ(a_.send(1), Status::kOk);
  ASSERT_EQ(a_.endpoint->flush(&done), Status::kInProgress);
  (void)a_.endpoint->fail(Status::kPeerLost, "for the test");
  a_.iface->progress();
  EXPECT_EQ(done.count, 0U);
  EXPECT_EQ(done.status, Status::kPeerLost);
  EXPECT_EQ(a_.send(2), Status::kPeerLost);
  ASSERT_EQ(near->am_short(0, 3, nullptr, 0), Status::kOk);
  EXPECT_TRUE(flush(*near));
  EXPECT_THAT(b_.words, testing::ElementsAre(1, 3));
}

TEST_F(OnModelUd, DatagramsForAnEarlierEndpointAreDropped) {
  b_.endpoint.reset();
  b_.endpoint = b_.iface->create_endpoint();
  const auto successor = a_.iface->create_endpoint();
  join(*successor, *b_.endpoint);
  ASSERT_EQ(a_.send(1), Status::kOk);
  ASSERT_EQ(successor->am_short(0, 2, nullptr, 0), Status::kOk);
  EXPECT_TRUE(flush(*successor));
  EXPECT_THAT(b_.words, testing::ElementsAre(2));
  EXPECT_EQ(b_.iface->failures(), 0U);
}

TEST_F(OnModelUd, DatagramsFromAForeignEndpointAreDropped) {
  const auto stranger = a_.iface->create_endpoint();
  stranger->connect(b_.endpoint->address());
  ASSERT_EQ(stranger->am_short(0, 1, nullptr, 0), Status::kOk);
  ASSERT_EQ(a_.send(2), Status::kOk);
  EXPECT_TRUE(flush(*a_.endpoint));
  EXPECT_THAT(b_.words, testing::ElementsAre(2));
  EXPECT_EQ(b_.iface->failures(), 0U);
  EXPECT_EQ(b_.iface->counters().at("ud.duplicates"), 0U);
}

}  // namespace
}  // namespace uctool
