// The reliable endpoints on the software NIC, each connected to itself.
#include <gmock/gmock.h>

#include <chrono>
#include <numeric>
#include <thread>

#include "transport/mlx5/rc_mlx5.h"
#include "transport/registry.h"

namespace uctool {
namespace {

class OnModelReliable : public testing::Test {
 protected:
  void open(const char* transport, uint32_t count, const std::vector<std::string>& settings = {}) {
    endpoints.clear();
    memory.reset();
    IfaceConfig config{transport, {"mlx5_0", 1, 0, 0, 4096}, {}, count, 32};
    for (const std::string& setting : settings) assign(config.settings, setting);
    iface = open_iface(config);
    memory = std::make_unique<Region>(*iface, 4096, Access::kReadWrite);
    std::iota(bytes(), bytes() + 4096, 0);
    key = iface->unpack(memory->pack());
    while (endpoints.size() < count) endpoints.push_back(connected());
  }

  std::unique_ptr<Endpoint> connected() {
    std::unique_ptr<Endpoint> endpoint = iface->create_endpoint();
    endpoint->connect(endpoint->address());
    return endpoint;
  }

  template <class Done>
  void wait(Done done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!done()) {
      if (iface->progress() == 0) std::this_thread::yield();
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("no progress");
    }
  }

  Status add(Endpoint& endpoint, const RemoteKey& through, Completion* done) {
    return endpoint.atomic({AtomicOp::kAdd, 8, 1}, 0, through, &fetched, done);
  }

  uint8_t* bytes() const { return reinterpret_cast<uint8_t*>(memory->data()); }
  uint64_t counter(const char* name) const { return iface->counters().at(name); }

  std::unique_ptr<Iface> iface;
  std::unique_ptr<Region> memory;
  RemoteKey key;
  uint64_t fetched = 0;
  std::vector<std::unique_ptr<Endpoint>> endpoints;
};

TEST_F(OnModelReliable, SixteenCorkedPostsShareOneDoorbellAndOneCompletion) {
  open("rc_mlx5", 1);
  auto& endpoint = static_cast<RcMlx5Endpoint&>(*endpoints[0]);
  Completion done;
  const Iov iov = memory->iov(0, 8);
  const Batch batch(endpoint);
  for (uint32_t i = 0; i < 16; ++i) {
    EXPECT_EQ(endpoint.tx_queue()->held(), i);
    EXPECT_EQ(endpoint.put_zcopy({&iov, 1}, 64, key, &done), Status::kInProgress);
  }
  unsigned entries = 0;
  while (endpoint.tx_queue()->held() == 0 && done.count != 0) entries += iface->progress();
  EXPECT_EQ(entries, 1U);
}

TEST_F(OnModelReliable, RepliesInEntriesReachEveryPieceAndAreCounted) {
  for (const char* transport : {"rc_verbs", "rc_mlx5", "dc_mlx5"}) {
    for (const size_t limit : {0U, 32U, 64U}) {
      const bool verbs = transport == std::string("rc_verbs");
      if (verbs && limit == 64) continue;
      open(transport, 1, {"ib.tx_inline_resp=" + std::to_string(limit)});
      for (size_t size = 1; size <= 66; ++size) {
        const std::array iov = {memory->iov(1024, size / 2), memory->iov(2048, size - size / 2)};
        Completion done;
        ASSERT_EQ(endpoints[0]->get_zcopy(iov, size, key, &done), Status::kInProgress);
        wait([&] { return done.count == 0 && endpoints[0]->flush(nullptr) == Status::kOk; });
        EXPECT_EQ(std::memcmp(bytes() + 1024, bytes() + size, size / 2), 0);
        EXPECT_EQ(std::memcmp(bytes() + 2048, bytes() + size + size / 2, size - size / 2), 0);
      }
      if (!verbs) {
        EXPECT_EQ(counter("ib.inline_responses"), limit);
      }
      EXPECT_EQ(counter("ib.inline_response_qps"), limit != 0 ? 1U : 0U);
    }
  }
}

TEST_F(OnModelReliable, IndirectAtomicsDoNotUseTheDirectKey) {
  open("dc_mlx5", 1, {"ib.indirect_atomic=y"});
  const auto before = load<uint64_t>(bytes());
  key.key ^= 1;
  Completion done;
  ASSERT_EQ(add(*endpoints[0], key, &done), Status::kInProgress);
  wait([&] { return done.count == 0; });
  EXPECT_EQ(std::pair(fetched, load<uint64_t>(bytes())), std::pair(before, before + 1));
  EXPECT_EQ(counter("ib.indirect_keys") + counter("ib.indirect_atomics") + counter("mlx5.devx"), 3U);
}

TEST_F(OnModelReliable, OneDcEndpointsFailureSparesTheOthers) {
  open("dc_mlx5", 4, {"dc.initiators=1"});
  RemoteKey bad = key;
  bad.atomic_key ^= 1;
  const auto before = load<uint64_t>(bytes());
  for (size_t victim = 0; victim < 3; ++victim) {
    Completion lost;
    Completion done;
    ASSERT_EQ(add(*endpoints[victim], bad, &lost), Status::kInProgress);
    for (int i = 0; i < 20; ++i) ASSERT_EQ(add(*endpoints[victim], key, &lost), Status::kInProgress);
    if (victim == 2) endpoints[victim].reset();
    wait([&] { return add(*endpoints[3], key, &done) == Status::kInProgress; });
    wait([&] { return done.count == 0; });
    EXPECT_EQ(std::pair(done.status, fetched), std::pair(Status::kOk, before + victim));
    if (victim < 2) {
      EXPECT_EQ(std::pair(lost.count, lost.status), std::pair(0U, Status::kRemoteAccess));
    }
  }
  EXPECT_EQ(counter("dc.restarts"), 3U);
}

TEST_F(OnModelReliable, GreedyDcEndpointsShareOneInitiatorEvenly) {
  open("dc_mlx5", 9, {"dc.initiators=1"});
  std::vector<int> posted(8);
  ASSERT_EQ(add(*endpoints[0], key, nullptr), Status::kInProgress);
  ASSERT_EQ(add(*endpoints[8], key, nullptr), Status::kNoResource);  // It never comes back for its turn.
  wait([&] {
    for (size_t i = 0; i < posted.size(); ++i) {
      while (add(*endpoints[i], key, nullptr) == Status::kInProgress) ++posted[i];
    }
    return posted[0] >= 10 * 32;
  });
  EXPECT_THAT(posted, testing::Each(testing::Ge(9 * 32)));
}

TEST_F(OnModelReliable, ADeadEndpointsMessagesNeitherArriveNorUseUpBuffers) {
  for (const char* transport : {"rc_verbs", "rc_mlx5", "dc_mlx5"}) {
    open(transport, 1, {"ib.rx_queue_len=64"});
    for (int round = 0; round < 12; ++round) {
      // There is no handler, so a delivery would fail the next endpoint. The put shows that all have landed.
      for (int i = 0; i < 15; ++i) ASSERT_EQ(endpoints[0]->am_short(0, 0, nullptr, 0), Status::kOk);
      const auto mark = static_cast<std::byte>(100 + round);
      ASSERT_EQ(endpoints[0]->put_short(&mark, 1, 0, key), Status::kOk);
      for (int i = 0; std::atomic_ref(*memory->data()).load() != mark; ++i) {
        ASSERT_LT(i, 20000) << transport;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      endpoints[0].reset();
      endpoints[0] = connected();
      wait([&] { return iface->progress() == 0; });
    }
  }
}

}  // namespace
}  // namespace uctool
