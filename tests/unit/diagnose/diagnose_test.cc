#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "diagnose/compare.h"
#include "diagnose/limits.h"
#include "diagnose/symptoms.h"
#include "results/prometheus.h"
#include "transport/verbs/device/device.h"

namespace uctool {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(CounterChanges, AreGroupedWithTheGravestFirst) {
  const PortCounters before = {{"np_cnp_sent", 5}, {"packet_seq_err", 1}, {"duplicate_request", 0},
                               {"link_downed", 2}, {"symbol_error", 9},   {"sent_pkts", 0}};
  const PortCounters after = {{"np_cnp_sent", 14}, {"packet_seq_err", 4}, {"duplicate_request", 1},
                              {"link_downed", 3},  {"symbol_error", 9},   {"sent_pkts", 99},
                              {"out_of_buffer", 7}};
  EXPECT_EQ(describe(counter_changes(before, after)),
            "link flaps (link_downed +1), packet loss (packet_seq_err +3, duplicate_request +1), congestion "
            "(np_cnp_sent +9)");
  EXPECT_EQ(describe(counter_changes(after, after)), "");
}

TEST(CounterChanges, AreLowerBoundsOnceACounterFillsOrWraps) {
  const PortCounters after = {
      {"link_downed", 255}, {"packet_seq_err", 3}, {"out_of_buffer", 0}, {"np_cnp_sent", 255}};
  EXPECT_EQ(describe(counter_changes(
                {{"link_downed", 250}, {"packet_seq_err", UINT32_MAX}, {"out_of_buffer", 8}}, after)),
            "link flaps (link_downed +5 or more), packet loss (packet_seq_err +3 or more)");
  EXPECT_THAT(stuck_counters(after), ElementsAre("link_downed"));
}

TEST(CounterChanges, WhatTcpSentAgainInVainIsNoLoss) {
  const auto after = [](uint64_t duplicates) {
    return describe(counter_changes({{"tcp.retransmissions", 5}, {"tcp.duplicates", 3}},
                                    {{"tcp.retransmissions", 15}, {"tcp.duplicates", 3 + duplicates}}));
  };
  EXPECT_EQ(after(4), "packet loss (tcp.retransmissions +6)");
  EXPECT_EQ(after(10), "");
  EXPECT_EQ(after(12), "");
}

/// Large puts at half the rate of a 200 Gb/s link, with nothing to explain it.
LinkUse half_rate() {
  LinkUse use{100e9, 200e9, 65536, 128, 8000, 4096, true, false, {}};
  for (LinkUse::End& end : use.ends) end = {"here", {252e9, "16 GT/s x16", 1, "8-15,24"}, {24}, {}};
  use.ends[1].name = "there";
  return use;
}

std::string limit_of(const LinkUse& use) {
  const Limit limit = find_limit(use).value_or(Limit{});
  return limit.name + ": " + limit.text;
}

TEST(Limits, NoneIsNamedWithoutEvidence) {
  LinkUse use = half_rate();
  EXPECT_FALSE(find_limit(use));
  use.mtu = 1024;  // It allows far more than was reached.
  use.ends[0].placement.pcie_bits_per_s = 190e9;
  EXPECT_FALSE(find_limit(use));
  use.bits_per_s = 190e9;
  use.ends[0].cpus = {0};
  EXPECT_FALSE(find_limit(use));
}

TEST(Limits, ACeilingThatWasReachedComesBeforeStrayLoss) {
  LinkUse use = half_rate();
  use.ends[0].changes = {{"port_xmit_wait", Trouble::kCongestion, 5}};
  EXPECT_THAT(limit_of(use), HasSubstr("congestion: congestion at here"));
  use.ends[1].cpus = {9, 16};
  EXPECT_THAT(limit_of(use), HasSubstr("numa: CPU 16 at there"));
  use.ends[1].changes = {{"out_of_sequence", Trouble::kLoss, 5}};
  EXPECT_THAT(limit_of(use), HasSubstr("loss: packet loss at there"));
  use.ends[1].placement = {126e9, "16 GT/s x8", 1, "8-15"};
  EXPECT_THAT(limit_of(use), HasSubstr("pcie: PCIe at there, 16 GT/s x8, carries 126 Gb/s"));
}

TEST(Limits, OfTheRunItself) {
  LinkUse use = half_rate();
  use.in_flight = 2;
  EXPECT_THAT(limit_of(use), HasSubstr("depth: 131072 bytes in flight"));
  use.checking = true;
  EXPECT_EQ(limit_of(use), "checking: ");
  use.size = 8;
  EXPECT_EQ(limit_of(use), "size: ");
  use = half_rate();
  use.mtu = 1024;
  use.bits_per_s = 184e9;
  EXPECT_EQ(limit_of(use), "mtu: at MTU 1024, headers leave 93% of the link; 4096 leaves 98%");
}

TEST(Symptoms, FollowTheCauseAndNotTheWords) {
  const auto cause = [](ibv_wc_status status, Fault fault = Fault::kBroke) {
    const Symptom* symptom = symptom_of(Error(fault, "any words").because(cause_of(status)));
    return std::string(symptom != nullptr ? symptom->cause : "none");
  };
  EXPECT_THAT(cause(IBV_WC_RETRY_EXC_ERR), HasSubstr("acknowledging"));
  EXPECT_THAT(cause(IBV_WC_RNR_RETRY_EXC_ERR), HasSubstr("receive buffer"));
  EXPECT_THAT(cause(IBV_WC_REM_ACCESS_ERR), HasSubstr("refused a key"));
  EXPECT_THAT(cause(IBV_WC_LOC_PROT_ERR), HasSubstr("registered buffer"));
  EXPECT_THAT(cause(IBV_WC_WR_FLUSH_ERR), HasSubstr("flushed"));
  EXPECT_EQ(cause(IBV_WC_LOC_LEN_ERR), "none");
  EXPECT_EQ(cause(IBV_WC_RETRY_EXC_ERR, Fault::kCorrupt), "none");
  EXPECT_TRUE(symptom_of(call_failed("a call", ENOMEM).because(Cause::kVerbsCall))->explained_by("memlock"));
  EXPECT_EQ(symptom_of(call_failed("mmap", ENOMEM)), nullptr);
  EXPECT_EQ(symptom_of(Error(Fault::kBroke, describe(IBV_WC_RETRY_EXC_ERR, 0))), nullptr);
}

TEST(ComparePorts, NamesEachDifference) {
  PortFacts here;
  here.bits_per_s = 400e9;
  here.gids = {{0, GidType::kInfiniBand, {0xfe, 0x80}}};
  PortFacts there = here;
  const auto checks = [&] {
    std::vector<std::string> names;
    for (const Finding& finding : compare_ports(here, there))
      names.push_back(finding.check + " " + std::string(finding.status()));
    return names;
  };
  EXPECT_THAT(checks(), ElementsAre("ends ok"));
  there.bits_per_s = 200e9;
  there.mtu = 2048;
  there.firmware = "2";
  there.gids[0].address[7] = 1;
  EXPECT_THAT(checks(),
              ElementsAre("ends_rate warn", "ends_mtu warn", "ends_subnet warn", "ends_firmware note"));
}

TEST(Prometheus, KeepsFamiliesTogetherAndLabelsText) {
  PrometheusText text;
  text.gauge("b", "Bees.", {{"host", "a\"} 1\n\\\xff"}}, 1);
  text.gauge("a", "Ants.", {}, 0.5);
  text.gauge("b", "Bees.", {{"host", "z"}, {"port", "1"}}, 2);
  text.gauge("b", "Bees.", {{"host", "z"}, {"port", "1"}}, 3);
  EXPECT_EQ(text.text(), R"(# HELP a Ants.
# TYPE a gauge
a 0.5
# HELP b Bees.
# TYPE b gauge
b{host="a\"} 1\\x0a\\\\xff"} 1
b{host="z",port="1"} 3
)");
}

}  // namespace
}  // namespace uctool
