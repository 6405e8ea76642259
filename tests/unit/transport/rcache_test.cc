#include "transport/verbs/device/rcache.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"

namespace uctool {
namespace {

/// A cache over a device that only keeps a list of its keys.
class Cache {
 public:
  struct Key {
    size_t start;
    size_t end;
    Access access;
    bool stale = false;
  };

  explicit Cache(size_t max_idle_bytes)
      : cache_(max_idle_bytes, [this](Iov range, Access access) { return make_key(range, access); }) {}

  MemHandle get(size_t start, size_t end, Access access = Access::kLocal) {
    return cache_.get({&memory_[start], end - start}, access);
  }
  void unmap(size_t start, size_t end) {
    cache_.before_unmap(&memory_[start], end - start);
    for (auto& [number, key] : keys) key.stale |= key.start < end && start < key.end;
  }
  const RegistrationCache::Counts& counts() const { return cache_.counts(); }

  std::map<uint32_t, Key> keys;
  size_t max_keys = SIZE_MAX;

 private:
  MemHandle make_key(Iov range, Access access) {
    if (keys.size() >= max_keys) throw call_failed("registering", ENOMEM);
    const auto start = static_cast<size_t>(range.data - memory_.data());
    const uint32_t number = ++made_;
    keys[number] = {start, start + range.length, access};
    return {number, number, {this, [this, number](const void*) { keys.erase(number); }}};
  }

  std::array<std::byte, 1024> memory_{};
  uint32_t made_ = 0;
  RegistrationCache cache_;
};

TEST(Rcache, OverlapsMergeAndNeighboursDoNot) {
  Cache cache(1000);
  cache.get(0, 100);
  cache.get(200, 300);
  const MemHandle held = cache.get(300, 400);
  EXPECT_EQ(cache.counts().merges, 0U);
  const uint32_t merged = cache.get(50, 350).lkey;
  EXPECT_EQ(cache.counts().merges, 3U);
  EXPECT_EQ(cache.get(0, 400).lkey, merged);
  EXPECT_EQ(cache.get(120, 130).lkey, merged);
  EXPECT_EQ(cache.counts().hits, 2U);
  EXPECT_EQ(cache.keys.size(), 2U);
  EXPECT_TRUE(cache.keys.contains(held.lkey));
}

TEST(Rcache, TheLeastRecentlyUsedGoesFirst) {
  Cache cache(200);
  const uint32_t first = cache.get(0, 100).lkey;
  const uint32_t second = cache.get(100, 200).lkey;
  cache.get(0, 100);
  cache.get(200, 300);
  EXPECT_FALSE(cache.keys.contains(second));
  cache.get(500, 1000);  // Too large to keep.
  EXPECT_TRUE(cache.keys.contains(first));
  EXPECT_EQ(cache.counts().evictions, 2U);
}

TEST(Rcache, IdleRegionsMakeRoomWhenTheDeviceRefuses) {
  Cache cache(1000);
  cache.max_keys = 2;
  const MemHandle held = cache.get(0, 10);
  cache.get(10, 20);
  const MemHandle another = cache.get(20, 30);
  EXPECT_EQ(cache.counts().evictions, 1U);
  EXPECT_THROW(cache.get(5, 25), Error);
  EXPECT_EQ(cache.get(0, 10).lkey, held.lkey);
}

void expect_fit(const Cache::Key& key, const Cache::Key& asked) {
  EXPECT_FALSE(key.stale);
  EXPECT_EQ(key.access, asked.access);
  EXPECT_TRUE(key.start <= asked.start && asked.end <= key.end);
  EXPECT_TRUE(asked.access == Access::kLocal || (key.start == asked.start && key.end == asked.end));
}

void expect_only_allowed_keys(const Cache& cache, const std::vector<MemHandle>& held, size_t limit) {
  std::map<uint32_t, Cache::Key> idle = cache.keys;
  for (const MemHandle& pin : held) {
    EXPECT_TRUE(cache.keys.contains(pin.lkey));
    idle.erase(pin.lkey);
  }
  size_t idle_bytes = 0;
  for (const auto& [number, key] : idle) {
    EXPECT_FALSE(key.stale);
    idle_bytes += key.end - key.start;
  }
  EXPECT_LE(idle_bytes, limit);
}

TEST(Rcache, RandomUseNeverGetsAWrongKeyNorLeaksOne) {
  RegistrationCache::Counts total;
  for (uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const size_t limit = random.below(8) * 100;
    Cache cache(limit);
    std::vector<MemHandle> held;
    for (int step = 0; step < 300 && !HasFailure(); ++step) {
      const size_t start = random.below(20) * 16 + random.below(2);
      const Cache::Key asked{start, start + 16 * (1 + random.below(3)), static_cast<Access>(random.below(3))};
      if (const uint64_t choice = random.below(12); choice == 0) {
        cache.unmap(asked.start, asked.end);
      } else if (choice < 6) {
        held.push_back(cache.get(asked.start, asked.end, asked.access));
        expect_fit(cache.keys.at(held.back().lkey), asked);
        EXPECT_EQ(cache.get(asked.start, asked.end, asked.access).lkey, held.back().lkey);
      } else if (!held.empty()) {
        held.erase(held.begin() + static_cast<ptrdiff_t>(random.below(held.size())));
      }
      expect_only_allowed_keys(cache, held, limit);
    }
    held.clear();
    cache.unmap(0, 1000);
    EXPECT_TRUE(cache.keys.empty());
    total.merges += cache.counts().merges;
    total.evictions += cache.counts().evictions;
    total.invalidations += cache.counts().invalidations;
  }
  EXPECT_GT(std::min({total.merges, total.evictions, total.invalidations}), 100U);
}

}  // namespace
}  // namespace uctool
