#include "bench/verify/checker.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "session/cpu.h"

namespace uctool {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// A pass of puts on one QP, copied by hand.
struct Puts {
  Puts(uint64_t size, uint64_t slots, uint64_t rows, uint64_t seed = 7)
      : map(map_of(size, slots, rows, seed)),
        source(Buffer::anonymous(map.source_bytes())),
        destination(Buffer::anonymous(map.destination_bytes())) {
    fill_pattern(source.data(), source.size(), map.pattern_at(0));
    map.reset(destination);
  }

  static SlotMap map_of(uint64_t size, uint64_t slots, uint64_t rows, uint64_t seed) {
    const BufferLayout layout{size, round_up(size, 64), slots};
    SlotMap map{"put", seed, layout, layout};
    map.ring.banks = rows;
    map.ring.start = map.scratch.bytes() - BufferLayout::kGuard;
    return map;
  }

  std::byte* put(uint64_t position) {
    const SlotMap::Row row = map.row(0, position);
    const uint64_t offset = position % map.ring.slots * map.ring.stride;
    std::memcpy(destination.data() + row.destination + offset, source.data() + row.source + offset,
                map.ring.size);
    return destination.data() + row.destination + offset;
  }
  void check(uint64_t position) {
    map.check(destination.data(), nullptr, 0, {position, position, 1}, 0, map.ring.size);
  }

  SlotMap map;
  Buffer source;
  Buffer destination;
};

TEST(SlotMap, APutThatIsLostShowsOnEveryLap) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    Puts puts(*rc::gen::element<uint64_t>(1, 2, 8, 64, 65, 1000), *rc::gen::inRange<uint64_t>(1, 4),
              *rc::gen::element<uint64_t>(1, 2, 30, 31, 32), seed);
    const uint64_t lost = *rc::gen::inRange<uint64_t>(0, 33 * puts.map.ring_slots());
    for (uint64_t position = 0; position < lost; ++position) {
      puts.put(position);
      puts.check(position);
    }
    RC_ASSERT_THROWS_AS(puts.check(lost), Error);
  }));
}

TEST(SlotMap, TheAuditSeesAByteBesideAnySlot) {
  Puts puts(10, 2, 3);
  std::byte* slot = puts.put(3);
  EXPECT_NO_THROW(puts.map.audit(puts.destination, {0}));
  for (std::byte* stray : {slot - 1, slot + 10, puts.destination.data(),
                           puts.destination.data() + puts.destination.size() - 1}) {
    *stray ^= std::byte{1};
    EXPECT_THAT([&] { puts.map.audit(puts.destination, {0}); },
                ThrowsMessage<Error>(HasSubstr("guard bytes")));
    *stray ^= std::byte{1};
  }
}

TEST(SlotMap, OneFromAPeerMustFitItsBuffer) {
  SlotMap map = Puts::map_of(8, 2, 3, 0);
  EXPECT_NO_THROW(map.require_fit(1, map.destination_bytes()));
  EXPECT_THROW(map.require_fit(1, map.destination_bytes() - 1), Error);
  EXPECT_THROW(map.require_fit(0, map.destination_bytes()), Error);
  map.scratch.slots = 1000;
  EXPECT_THROW(map.require_fit(1, map.destination_bytes()), Error);
}

class CheckerThreads : public testing::Test {
 protected:
  CheckerThreads() { session_.spare_cpus = pick_cpus(2, "", {}); }

  /// Submits the whole ring at once, which no one thread would be trusted with.
  size_t check_a_ring() {
    uint64_t checked = 0;
    Checker checker(session_, puts_.map, puts_.destination.data(), nullptr, budget_,
                    [&](uint64_t, uint64_t ops) { checked += ops; });
    checker.submit(0, {0, 100, kOps});
    EXPECT_THROW(checker.submit(0, {kOps, 0, 1}), Error);
    session_.wait([&] { return checked == kOps; });
    return checker.threads();
  }

  static constexpr uint64_t kOps = 16;
  Session session_{std::chrono::seconds(30)};
  CheckBudget budget_{session_, true};
  Puts puts_{(1 << 20) + 5, 1, kOps};
};

TEST_F(CheckerThreads, StartWhenWorkPilesUp) {
  for (uint64_t position = 0; position < kOps; ++position) puts_.put(position);
  EXPECT_GE(check_a_ring(), 1U);
  session_.spare_cpus.clear();
  EXPECT_EQ(check_a_ring(), 0U);
}

TEST_F(CheckerThreads, NameTheFirstWrongByte) {
  for (uint64_t position = 0; position < kOps; ++position) {
    std::byte* slot = puts_.put(position);
    if (position >= 9) slot[position == 9 ? (1 << 20) + 4 : 0] ^= std::byte{1};
  }
  EXPECT_THAT([&] { check_a_ring(); }, ThrowsMessage<Error>(HasSubstr("put operation 109, offset 1048580")));
}

}  // namespace
}  // namespace uctool
