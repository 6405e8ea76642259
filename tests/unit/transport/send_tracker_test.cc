#include "transport/verbs/reliable/send_tracker.h"

#include <gtest/gtest.h>

namespace uctool {
namespace {

constexpr uint32_t kDepth = 4;

/// Its first completion fills whatever room the tracker then has.
struct Refilling : Completion {
  Refilling() {
    on_zero = [](Completion& self) noexcept { static_cast<Refilling&>(self).fill(); };
  }

  /// Each operation has two records, as a flush has, and its reply comes at once.
  void fill() noexcept {
    while (tracker.has_room()) {
      const uint32_t number = tracker.posted() + 1;
      tracker.track(number, &all, SendRecord::Reply::kWord64).destination = &fetched[number];
      (void)hold(&all);
      tracker.track(number, number == 1 ? this : nullptr, SendRecord::Reply::kNone);
      store(tracker.reply_word(number, 8).data, uint64_t{number});
      tracker.set_posted(number);
    }
  }

  std::array<std::byte, 8 * size_t{kDepth}> replies{};
  SendTracker tracker{kDepth, {replies.data()}};
  std::array<uint64_t, 2 * kDepth + 1> fetched{};
  Completion all;
};

TEST(SendTracker, ACompletionThatPostsOverwritesNothingUnfinished) {
  Refilling queue;
  (void)hold(&queue);
  queue.fill();
  queue.tracker.complete(kDepth);
  const uint32_t posted = queue.tracker.posted();
  EXPECT_GT(posted, kDepth);
  queue.tracker.complete(posted);
  EXPECT_TRUE(queue.tracker.idle());
  EXPECT_EQ(queue.all.count, 0U);
  for (uint32_t number = 1; number <= posted; ++number) EXPECT_EQ(queue.fetched[number], number);
}

TEST(SendTracker, ABatchLeavesRoomForMore) {
  for (const auto& [depth, batch] : {std::pair{1U, 1U}, {8, 4}, {32, 16}, {64, 16}, {128, 32}, {4096, 32}})
    EXPECT_EQ(SendTracker(depth, {}).batch(), batch);
}

}  // namespace
}  // namespace uctool
