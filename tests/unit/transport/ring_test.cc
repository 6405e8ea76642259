#include "transport/shm/ring.h"

#include <gtest/gtest.h>

#include <deque>

#include "base/random.h"
#include "bench/verify/pattern.h"
#include "transport/memory/buffer.h"

namespace uctool {
namespace {

constexpr size_t kCapacity = 128 << 10;

struct Ring : testing::Test {
  Buffer memory = Buffer::anonymous(RingLayout::footprint(kCapacity));
  RingLayout layout{memory.data(), kCapacity};
  RingWriter writer{layout};
  RingReader reader{layout};
};

TEST_F(Ring, MessagesArriveOnceAndInOrderOverManyLaps) {
  Random random(1);
  std::deque<size_t> lengths;
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t refusals = 0;
  const auto take = [&](AmId id, const std::byte* data, size_t length) {
    ASSERT_FALSE(lengths.empty());
    EXPECT_EQ(length, lengths.front());
    EXPECT_EQ(id, received / 5 % kAmIds);
    EXPECT_TRUE(matches_pattern(data, length, scramble(received++)));
    lengths.pop_front();
  };
  for (size_t length = 0; sent < 30'000;) {
    if (random.below(3) == 0) length = random.below((RingLayout::kMaxMessage >> random.below(15)) + 1);
    if (std::byte* payload = writer.append(static_cast<AmId>(sent / 5 % kAmIds), length, random.next())) {
      fill_pattern(payload, length, scramble(sent++));
      lengths.push_back(length);
    } else {
      ++refusals;
    }
    if (random.below(3) == 0) writer.publish();
    for (uint64_t reads = random.below(20) == 0 ? random.below(40) : 0; reads > 0; --reads)
      ASSERT_GE(reader.read(take), 0);
  }
  writer.publish();
  while (reader.read(take) > 0) {
  }
  EXPECT_EQ(received, sent);
  EXPECT_GT(refusals, 0U);
}

TEST_F(Ring, AWholePacketOfEmptyMessagesIsCounted) {
  for (int i = 0; i < 5000; ++i) ASSERT_NE(writer.append(1, 0), nullptr);
  writer.publish();
  int received = 0;
  while (reader.read([&](AmId id, const std::byte*, size_t length) {
    received += id == 1 && length == 0 ? 1 : 0;
  }) > 0) {
  }
  EXPECT_EQ(received, 5000);
}

TEST_F(Ring, NothingShowsUntilItIsPublished) {
  const auto ignore = [](AmId, const std::byte*, size_t) {};
  ASSERT_NE(writer.append(1, 8), nullptr);
  EXPECT_EQ(reader.read(ignore), 0);
  writer.publish();
  EXPECT_EQ(reader.read(ignore), 1);
}

TEST_F(Ring, ARunThatRunsPastItsPacketIsRefused) {
  std::byte* payload = writer.append(1, 8);
  writer.publish();
  store(payload - RingLayout::kWord, uint32_t{100 << 16 | 1 << 10});
  EXPECT_EQ(reader.read([](AmId, const std::byte*, size_t) { ADD_FAILURE(); }), -1);
}

}  // namespace
}  // namespace uctool
