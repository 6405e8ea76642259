#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>
#include <latch>
#include <set>
#include <thread>

#include "bench/verify/pattern.h"
#include "session/cpu.h"
#include "transport/protocol/worker.h"
#include "transport/registry.h"
#include "transport/verbs/device/path.h"
#include "transport/verbs/device/threaded.h"

namespace uctool {
namespace {

constexpr size_t kSize = 64 << 10;
using Assignments = std::vector<std::string>;

IfaceConfig config_for(const std::string& transport, const Assignments& assignments) {
  IfaceConfig config{transport, {}, {}};
  for (const std::string& assignment : assignments) assign(config.settings, assignment);
  if (find_transport(transport).rdma()) {
    const RdmaFacts facts = read_rdma_facts();
    config.path = choose_path({{{"here", facts}, {"here", facts}}}, {}, false).ends[0];
  }
  return config;
}

/// A link that is connected to itself.
struct Loop {
  Loop(const std::string& transport, const Assignments& assignments)
      : worker(open_iface(config_for(transport, assignments))) {
    connection.endpoint().connect(connection.endpoint().address());
  }

  /// Posts an operation, and waits until it has taken effect.
  template <class Post>
  Status run(Post post) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    const auto repeat = [&](auto call, Status while_it_gives) {
      Status status = call();
      for (; !failed(status) && status >= while_it_gives && std::chrono::steady_clock::now() < deadline;
           status = call()) {
        if (worker.progress() == 0) std::this_thread::yield();
      }
      return status;
    };
    const Status posted = repeat(post, Status::kNoResource);
    return accepted(posted) ? repeat([&] { return connection.flush(nullptr); }, Status::kInProgress) : posted;
  }
  Status put(Iov from, uint64_t offset, const RemoteKey& key, Layout layout = Layout::kZcopy) {
    return run([&] { return connection.put(layout, {&from, 1}, offset, key, nullptr); });
  }
  uint64_t count(const std::string& name) const { return iface.counters().at(name); }

  Worker worker;
  Iface& iface = worker.iface();
  Connection connection{worker};
};

/// A queue pair that refuses its own request fails as the responder first, which flushes the request.
bool refused(Status status) { return status == Status::kRemoteAccess || status == Status::kIoError; }

bool zero(const std::byte* data, size_t length) {
  return std::all_of(data, data + length, [](std::byte byte) { return byte == std::byte{0}; });
}

/// The bytes that the kernel maps with huge pages there.
size_t huge_bytes(const void* start) {
  std::ifstream smaps("/proc/self/smaps");
  size_t kib = 0;
  bool inside = false;
  for (std::string word; smaps >> word;) {
    if (word.find('-') == 12) inside = std::stoull(word, nullptr, 16) == reinterpret_cast<uintptr_t>(start);
    const bool huge = word == "AnonHugePages:" || word == "ShmemPmdMapped:" || word.ends_with("_Hugetlb:");
    if (size_t value = 0; inside && huge && smaps >> value) kib += value;
  }
  return kib << 10;
}

/// A range of a buffer, at an odd offset, takes a put and gives it back, and nothing around it changes.
void expect_range_works(Loop& loop, Layout layout) {
  constexpr size_t kOffset = 4099;
  constexpr size_t kLength = 9001;
  const Buffer target = loop.iface.allocate(kSize, Access::kReadWrite);
  const Registration range = loop.iface.register_buffer(target, kOffset, kLength, Access::kReadWrite);
  const RemoteKey key = loop.iface.unpack(range.pack());
  const Region local(loop.iface, kSize, Access::kLocal);
  fill_pattern(local.data() + 7, kLength, 1);
  ASSERT_EQ(loop.put(local.iov(7, kLength), 0, key, layout), Status::kOk);
  EXPECT_TRUE(matches_pattern(target.data() + kOffset, kLength, 1));
  EXPECT_TRUE(zero(target.data(), kOffset) && zero(target.data() + kOffset + kLength, 4096));

  const std::array into = {local.iov(20'001, 1500), local.iov(21'501, kLength - 1500)};
  ASSERT_EQ(loop.run([&] { return loop.connection.get(layout, into, 0, key, nullptr); }), Status::kOk);
  EXPECT_TRUE(matches_pattern(into[0].data, kLength, 1));

  for (const size_t at : {8184U, 8192U}) {  // On both sides of an edge, if there are chunks.
    const auto before = load<uint64_t>(target.data() + at);
    uint64_t fetched = 0;
    ASSERT_EQ(loop.run([&] {
      return loop.connection.atomic({AtomicOp::kXor, 8, 0xff}, at - kOffset, key, &fetched, nullptr);
    }),
              Status::kOk);
    EXPECT_EQ(fetched, before);
    EXPECT_EQ(load<uint64_t>(target.data() + at), before ^ 0xff);
  }
  EXPECT_TRUE(refused(loop.put(local.iov(7, 2), kLength - 1, key, layout)));
  EXPECT_TRUE(zero(target.data() + kOffset + kLength, 8));
}

TEST(Memory, ARangeIsAllThatAKeyReaches) {
  for (const char* transport : {"self", "shm"}) {
    Loop loop(transport, {});
    expect_range_works(loop, Layout::kZcopy);
    EXPECT_THROW(loop.iface.register_buffer(Buffer::anonymous(10), 5, 6, Access::kLocal), Error);
  }
}

TEST(Memory, NonblockTouchesNoPageAtEitherEnd) {
  for (const bool nonblock : {false, true}) {
    const Loop loop("shm", {nonblock ? "mem.nonblock=y" : "mem.nonblock=n"});
    for (const Access access : {Access::kLocal, Access::kReadWrite}) {
      const Region region(loop.iface, kSize, access);
      const RemoteKey key = loop.iface.unpack(region.pack());
      EXPECT_EQ(region.buffer().resident_bytes(), nonblock ? 0 : kSize);
    }
    EXPECT_EQ(loop.count("mem.nonblock.buffers"), nonblock ? 2U : 0U);
  }
}

TEST(Memory, HugeMeansHugeAtBothEnds) {
  try {
    const Buffer own(1, {.type = {MemoryType::kHuge}});
    const Buffer shared(1, {.shareable = true, .type = {MemoryType::kHuge}});
    const Buffer peers = Buffer::attach_whole(shared.file(), true);
    for (const Buffer* buffer : {&own, &shared, &peers}) EXPECT_EQ(huge_bytes(buffer->data()), peers.size());
    EXPECT_GE(peers.size(), 2U << 20);
  } catch (const Error& error) {
    ASSERT_EQ(error.code, EOPNOTSUPP) << error.what();
    GTEST_SKIP() << error.what();
  }
}

TEST(Memory, ABudgetSeesEveryAllocationAndGetsItBack) {
  struct Quotas : MemoryBudget {
    void charge(size_t bytes) override {
      if (used + bytes > 2 * kSize) throw Error(Fault::kCannotStart, "over budget");
      used += bytes;
    }
    void refund(size_t bytes) noexcept override { used -= bytes; }
    size_t used = 0;
  } quotas;
  Buffer::set_budget(&quotas);
  {
    Buffer own = Buffer::anonymous(kSize - 1);
    own.remap();
    const Buffer moved = std::move(own);
    const Buffer untouched = Buffer::shareable(kSize, /*populate=*/false);
    const Buffer attached = Buffer::attach_whole(untouched.file(), true);
    EXPECT_THROW(Buffer::anonymous(1), Error);
    EXPECT_EQ(quotas.used, 2 * kSize);
  }
  EXPECT_EQ(quotas.used, 0U);
  Buffer::set_budget(nullptr);
}

TEST(Memory, ChunksTileTheirRegionWithAlignedEdges) {
  for (const uintptr_t address : {0x10000U, 0x10001U, 0x103ffU, 0x10ff8U}) {
    for (const uint64_t size : {1024U, 8192U}) {
      const Chunking cut = Chunking::of(reinterpret_cast<const std::byte*>(address), 20'000, size);
      size_t index = 0;
      for (uint64_t offset = 0; offset < cut.length; ++offset) {
        if (offset == cut.end(index)) ++index;
        ASSERT_EQ(cut.index(offset), index);
        ASSERT_TRUE(index == 0 || (address + cut.start(index)) % 1024 == 0);
        ASSERT_LE(cut.end(index) - cut.start(index), size);
        ASSERT_EQ(cut.room(offset), index + 1 == cut.count() ? UINT64_MAX : cut.end(index) - offset);
      }
      EXPECT_EQ(cut.index(UINT64_MAX), index);
    }
  }
}

TEST(Memory, AKeyWithDamagedChunksIsRefused) {
  const RegionTable table;
  const auto unpack = [&](Chunking cut, size_t keys) {
    Blob blob = to_blob(PackedKey{.length = 4096});
    for (const uint8_t byte : to_blob(cut)) blob.push_back(byte);
    blob.resize(blob.size() + 8 * keys);
    return Registration::unpack(blob, table);
  };
  EXPECT_EQ(unpack({4096, 1024, 0}, 4).chunks->keys.size(), 4U);
  EXPECT_THROW(unpack({4096, 1024, 0}, 3), Error);
  EXPECT_THROW(unpack({4096, 0, 0}, 4), Error);
  EXPECT_THROW(unpack({4096, 1024, 1024}, 5), Error);
  EXPECT_THROW(unpack({2048, 1024, 0}, 2), Error);
}

TEST(Memory, ThreadsOfAPinnedCallerSpreadOverAllAllowedCpus) {
  const size_t cpus = run_in_threads(4, false, [](size_t) {}).started;
  for (const bool bind : {false, true}) {
    std::vector<int> allowed(cpus);
    std::vector<int> places(cpus);
    std::latch together(static_cast<ptrdiff_t>(cpus));
    std::thread([&] {
      pin_thread(sched_getcpu());
      ASSERT_EQ(run_in_threads(cpus, bind, [](size_t) {}).started, cpus);
      const ThreadCounts counts = run_in_threads(cpus, bind, [&](size_t number) {
        together.arrive_and_wait();
        cpu_set_t mask;
        sched_getaffinity(0, sizeof mask, &mask);
        allowed[number] = CPU_COUNT(&mask);
        places[number] = sched_getcpu();
      });
      EXPECT_EQ(counts.pinned, bind ? cpus : 0);
    }).join();
    for (const int count : allowed) EXPECT_TRUE(bind ? count == 1 : count >= static_cast<int>(cpus));
    EXPECT_TRUE(!bind || std::set(places.begin(), places.end()).size() == cpus);
  }
  EXPECT_THROW(run_in_threads(9, false, [](size_t) { throw call_failed("work", ENOMEM); }), Error);
}

TEST(OnModelMemory, ARangeWorksUnderEveryMethodWholeAndInChunks) {
  for (const char* transport : {"rc_verbs", "rc_mlx5", "ud_verbs"}) {
    for (const std::string method : {"direct", "rcache", "odp"}) {
      for (const bool chunks : {false, true}) {
        for (const Layout layout : {Layout::kBcopy, Layout::kZcopy}) {
          SCOPED_TRACE(transport + (" " + method) + (chunks ? " in chunks " : " ") +
                       std::string(name(layout)));
          Loop loop(transport, {"reg.methods=" + method, "reg.mt_chunk=1K",
                                chunks ? "reg.mt_thresh=1" : "reg.mt_thresh=1G"});
          expect_range_works(loop, layout);
          EXPECT_GE(loop.count("reg.served." + method), 2U);
          EXPECT_EQ(loop.count("reg.mt.chunks"), chunks ? 9U + 64U : 0U);
          EXPECT_TRUE(loop.connection.direct(Transfer::kAm, Layout::kZcopy, 8)) << "no chunks are left";
        }
      }
    }
  }
}

TEST(OnModelMemory, RemappedPagesGetANewKeyFromTheCache) {
  Loop loop("rc_verbs", {"reg.methods=rcache"});
  const Region source(loop.iface, kSize, Access::kLocal);
  fill_pattern(source.data(), kSize, 2);
  Buffer target = loop.iface.allocate(kSize, Access::kReadWrite);
  const std::byte* address = target.data();
  for (uint64_t round = 0; round < 4; ++round) {
    if (round == 2) target.remap();
    ASSERT_EQ(zero(address, kSize), round % 2 == 0);
    const Registration registration = loop.iface.register_buffer(target, Access::kReadWrite);
    ASSERT_EQ(loop.put(source.iov(0, kSize), 0, loop.iface.unpack(registration.pack())), Status::kOk);
    EXPECT_TRUE(matches_pattern(address, kSize, 2));
    EXPECT_EQ(loop.count("reg.rcache.hits"), (round + 1) / 2);
    EXPECT_EQ(loop.count("reg.rcache.invalidations"), round / 2);
  }
}

TEST(OnModelMemory, OnlyAPinnedKeyGoesStale) {
  for (const std::string method : {"direct", "odp"}) {
    Loop loop("rc_verbs", {"reg.methods=" + method});
    Buffer target = loop.iface.allocate(kSize, Access::kReadWrite);
    const Registration kept = loop.iface.register_buffer(target, Access::kReadWrite);
    target.remap();
    ASSERT_EQ(loop.put(source_iov("text", 4), 0, loop.iface.unpack(kept.pack()), Layout::kBcopy),
              Status::kOk);
    EXPECT_EQ(zero(target.data(), 4), method == "direct");
  }
}

TEST(OnModelMemory, PagingTouchesPagesOnlyToPrefetchThem) {
  for (const std::string implicit : {"n", "y"}) {
    for (const std::string prefetch : {"n", "y"}) {
      const Loop loop("rc_verbs", {"reg.methods=odp", "mem.nonblock=y", "reg.odp_implicit=" + implicit,
                                   "reg.odp_prefetch=" + prefetch});
      const Region region(loop.iface, kSize, Access::kLocal);
      EXPECT_EQ(region.buffer().resident_bytes(), prefetch == "y" ? kSize : 0);
      EXPECT_EQ(loop.count("reg.odp.prefetches"), prefetch == "y" ? 1U : 0U);
      EXPECT_EQ(loop.count("reg.odp.implicit"), implicit == "y" ? 1U : 0U);
    }
  }
}

TEST(OnModelMemory, TheImplicitKeyGivesPeersNothing) {
  Loop loop("rc_verbs", {"reg.methods=odp", "reg.odp_implicit=y"});
  const Region local(loop.iface, kSize, Access::kLocal);
  const Region shared(loop.iface, kSize, Access::kReadWrite);
  EXPECT_EQ(loop.count("reg.odp.implicit"), 1U);
  RemoteKey key = loop.iface.unpack(shared.pack());
  EXPECT_EQ(loop.put(local.iov(0, 8), 0, key), Status::kOk);
  key.key = local.iov(0, 0).lkey;
  EXPECT_TRUE(refused(loop.put(local.iov(0, 8), 0, key)));
}

}  // namespace
}  // namespace uctool
