#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>
#include <set>

#include "base/random.h"
#include "transport/verbs/ud/channel.h"

namespace uctool::ud {
namespace {

using namespace std::chrono_literals;
using Arrival = Channel::Arrival;

constexpr Clock::duration kStep = 10us;
constexpr Clock::duration kTimeout = 1ms;

struct Datagram {
  Header header;
  std::array<std::byte, Channel::kReportBytes> report{};
  uint32_t message = 0;  ///< Counts from 0.
};

/// Percentages.
struct Weather {
  uint64_t loss = 0;
  uint64_t duplication = 0;
  uint64_t reordering = 0;
  uint32_t period = UINT32_MAX;  ///< No percentage: one datagram in this many is lost, like clockwork.
};

/// A channel, its user, and the datagrams on their way to it.
struct End {
  End(uint32_t window, uint32_t first) : channel(window, first, kTimeout), first(first) {}

  Channel channel;
  uint32_t first;
  uint32_t to_send = 0;
  bool busy = false;  ///< It does not poll.
  std::multimap<Clock::time_point, Datagram> inbox;
  std::set<uint32_t> ever_held;
  uint32_t datagrams = 0;
  uint32_t delivered = 0;
  uint32_t messages_lost = 0;
  uint32_t retransmissions = 0;
  uint32_t reports = 0;
};

/// Two ends and the path between them, in simulated time.
struct World {
  World(uint64_t seed, Weather weather, std::array<uint32_t, 2> windows, std::array<uint32_t, 2> firsts)
      : random(seed), weather(weather), ends{End(windows[0], firsts[0]), End(windows[1], firsts[1])} {
    window = std::min(windows[0], windows[1]);
    for (size_t i = 0; i < 2; ++i) ends[i].channel.connect(windows[1 - i], firsts[1 - i]);
  }

  bool chance(uint64_t percent) { return random.below(100) < percent; }

  void carry(End& from, End& to, Datagram datagram) {
    datagram.message = datagram.header.sequence - from.first;
    if (++from.datagrams % weather.period == 0 || chance(weather.loss)) {
      from.messages_lost += datagram.header.id != Header::kReport ? 1 : 0;
      return;
    }
    for (int copies = chance(weather.duplication) ? 2 : 1; copies > 0; --copies) {
      const auto delay = static_cast<int>(chance(weather.reordering) ? 1 + random.below(30) : 1);
      to.inbox.emplace(now + delay * kStep, datagram);
    }
  }

  void receive(End& end) {
    while (!end.inbox.empty() && end.inbox.begin()->first <= now) {
      const Datagram datagram = end.inbox.extract(end.inbox.begin()).mapped();
      const Arrival arrival = end.channel.receive(datagram.header, datagram.report.data(), datagram.message);
      RC_ASSERT(arrival != Arrival::kImpossible);
      if (arrival == Arrival::kHeld) RC_ASSERT(end.ever_held.insert(datagram.message).second);
      if (arrival != Arrival::kNext) continue;
      for (std::optional next = datagram.message; next; next = end.channel.take_held()) {
        RC_ASSERT(*next == end.delivered);
        ++end.delivered;
      }
    }
  }

  void step(End& end, End& peer) {
    if (end.busy) return;
    Channel& channel = end.channel;
    receive(end);
    RC_ASSERT(channel.acknowledged() - end.first <= peer.delivered);
    while (channel.retired() != channel.acknowledged()) channel.retire();
    channel.tick(now);
    for (; channel.resend_due(); ++end.retransmissions) {
      Header header = channel.resend();
      header.id = 0;
      carry(end, peer, {header});
    }
    for (uint64_t post_loop = random.below(16); post_loop != 0 && end.to_send != 0 && channel.has_room();
         --post_loop) {
      carry(end, peer, {channel.send(0)});
      if (--end.to_send == 0 && channel.unasked()) channel.ask();
    }
    RC_ASSERT(channel.next() - channel.acknowledged() <= window);
    if (!channel.report_due()) return;
    Datagram datagram;
    datagram.header = channel.report(datagram.report.data());
    ++end.reports;
    carry(end, peer, datagram);
  }

  /// Runs until all is sent and acknowledged, and says whether that happened in time.
  bool run(Clock::duration limit, Clock::duration stride = kStep) {
    const auto done = [](const End& end) { return end.to_send == 0 && end.channel.idle(); };
    for (const Clock::time_point stop = now + limit; now < stop; now += stride) {
      step(ends[0], ends[1]);
      step(ends[1], ends[0]);
      if (done(ends[0]) && done(ends[1])) return true;
      const auto quiet = [](const End& end) { return end.inbox.empty() && !end.channel.report_due(); };
      const auto stuck = [](const End& end) { return end.to_send == 0 || !end.channel.has_room(); };
      if (quiet(ends[0]) && quiet(ends[1]) && stuck(ends[0]) && stuck(ends[1])) now += kTimeout / 4;
    }
    return false;
  }

  Random random;
  Weather weather;
  std::array<End, 2> ends;
  uint32_t window;
  Clock::time_point now;
};

template <class T>
T any_below(T limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(0, limit));
}

/// Any windows, and first numbers that wrap, or change sign, during the run. Checks that all arrives.
World exchange_all(Weather weather) {
  const auto window = [] { return *rc::gen::element(1U, 2U, 3U, 7U, 64U, 256U, 1500U); };
  const auto first = [] { return *rc::gen::element(0U, 1U << 31) - any_below(300U); };
  World world(*rc::gen::arbitrary<uint64_t>(), weather, {window(), window()}, {first(), first()});
  const std::array counts = {any_below(400U), *rc::gen::element(0U, 1U, 300U)};
  for (size_t i = 0; i < 2; ++i) world.ends[i].to_send = counts[i];
  RC_ASSERT(world.run(60s));
  for (size_t i = 0; i < 2; ++i) RC_ASSERT(world.ends[1 - i].delivered == counts[i]);
  return world;
}

TEST(UdChannel, DeliversOnceAndInOrderUnderLossDuplicationAndReordering) {
  EXPECT_TRUE(rc::check([] { exchange_all({any_below(16U), any_below(30U), any_below(50U)}); }));
}

TEST(UdChannel, RetransmitsExactlyWhatWasLostWhenNothingIsReordered) {
  EXPECT_TRUE(rc::check([] {
    const World world = exchange_all({any_below(16U), any_below(30U), 0});
    for (const End& end : world.ends) RC_ASSERT(end.retransmissions == end.messages_lost);
  }));
}

TEST(UdChannel, DoesNotFallInStepWithPeriodicLoss) {
  EXPECT_TRUE(rc::check([] { exchange_all({.period = 2 + any_below(4U)}); }));
}

TEST(UdChannel, OneProbeIsEnoughToFindALostLastMessage) {
  World world(1, {}, {4, 4}, {0, 0});
  world.ends[0].channel.send(0);
  EXPECT_TRUE(world.run(2 * kTimeout));
  EXPECT_EQ(world.ends[0].reports, 1U);
  EXPECT_EQ(world.ends[1].delivered, 1U);
}

TEST(UdChannel, AWindowWiderThanAReportRecovers) {
  World world(1, {.loss = 1}, {4096, 4096}, {0, 0});
  world.ends[0].to_send = 6000;
  world.ends[1].busy = true;
  EXPECT_FALSE(world.run(10ms));
  EXPECT_EQ(world.ends[0].to_send, 6000U - 4096);
  world.ends[1].busy = false;
  EXPECT_TRUE(world.run(1s));
  EXPECT_EQ(world.ends[0].retransmissions, world.ends[0].messages_lost);
}

TEST(UdChannel, RecoversFromMostLossesWithoutATimeOut) {
  World world(1, {5, 5, 5}, {256, 256}, {0, 0});
  world.ends[0].to_send = 10'000;
  EXPECT_TRUE(world.run(50 * kTimeout));
  EXPECT_GT(world.ends[0].messages_lost, 400U);
}

TEST(UdChannel, ACleanPathNeedsFewReportsAndNoTimeOut) {
  World world(1, {}, {256, 256}, {0, 0});
  world.ends[0].to_send = 330;
  EXPECT_TRUE(world.run(kTimeout));
  EXPECT_LE(world.ends[1].reports, 6U);
}

TEST(UdChannel, ABusyPeerGetsAFewProbesAndNoRetransmission) {
  World world(1, {}, {256, 256}, {0, 0});
  world.ends[0].to_send = 1000;
  world.ends[1].busy = true;
  EXPECT_FALSE(world.run(5s, kTimeout / 4));
  EXPECT_GE(world.ends[0].reports, 20U);
  EXPECT_LE(world.ends[0].reports, 30U);
  world.ends[1].busy = false;
  EXPECT_TRUE(world.run(10 * kTimeout));
  EXPECT_EQ(world.ends[0].retransmissions, 0U);
}

TEST(UdChannel, ProbesAfterTheTimeOutAndThenHalfAsOften) {
  Channel channel(4, 0, kTimeout);
  channel.connect(4, 0);
  channel.send(0);
  std::vector<int> probes;
  for (int step = 0; step < 20; ++step) {
    channel.tick(Clock::time_point(step * kTimeout));
    if (channel.report_due() && channel.report(nullptr).asks != 0) probes.push_back(step);
  }
  EXPECT_EQ(probes, (std::vector{1, 3, 7, 15}));
}

TEST(UdChannel, RefusesNumbersOutsideTheWindow) {
  Channel channel(4, 100, kTimeout);
  channel.connect(8, 200);
  EXPECT_EQ(channel.receive({.id = 0, .sequence = 200, .ack = 101}, nullptr, 0), Arrival::kImpossible);
  EXPECT_EQ(channel.receive({.id = 0, .sequence = 204, .ack = 100}, nullptr, 0), Arrival::kImpossible);
  EXPECT_EQ(channel.receive({.id = 0, .sequence = 203, .ack = 100}, nullptr, 0), Arrival::kHeld);
}

}  // namespace
}  // namespace uctool::ud
