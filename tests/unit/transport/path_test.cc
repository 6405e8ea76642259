#include "transport/verbs/device/path.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>

#include "base/error.h"

namespace uctool {
namespace {

using testing::HasSubstr;

GidFacts gid(uint8_t index, const char* address, GidType type = GidType::kRoceV2) {
  GidFacts facts{index, type};
  EXPECT_EQ(inet_pton(AF_INET6, address, facts.address.data()), 1);
  return facts;
}

PortFacts port(LinkLayer layer, std::vector<GidFacts> gids) {
  PortFacts facts;
  facts.device = "nic0";
  facts.port = 1;
  facts.link_layer = layer;
  facts.active = true;
  facts.mtu = 4096;
  facts.gids = std::move(gids);
  facts.pkeys = {0xffff};
  return facts;
}

class ChoosePath : public testing::Test {
 protected:
  void roce(std::vector<GidFacts> near, std::vector<GidFacts> far) {
    here = port(LinkLayer::kRoce, std::move(near));
    there = port(LinkLayer::kRoce, std::move(far));
  }

  Path choose(bool need_mlx5 = false) const {
    const RdmaFacts near{{here}, {}};
    const RdmaFacts far{{there}, {}};
    return choose_path({{{"near", near}, {"far", far}}}, requested, need_mlx5);
  }

  std::pair<int, int> gid_indices() const { return {choose().ends[0].gid_index, choose().ends[1].gid_index}; }

  std::string refusal(Fault fault = Fault::kCannotStart, bool need_mlx5 = false) const {
    try {
      return "chose " + choose(need_mlx5).summary;
    } catch (const Error& error) {
      EXPECT_EQ(error.fault, fault);
      return error.what();
    }
  }

  PortFacts here = port(LinkLayer::kInfiniBand, {gid(0, "fe80::1", GidType::kInfiniBand)});
  PortFacts there = port(LinkLayer::kInfiniBand, {gid(0, "fe80::2", GidType::kInfiniBand)});
  PathOptions requested;
};

TEST_F(ChoosePath, FindsGidsPastHolesAndAtUnequalIndices) {
  roce({gid(0, "fe80::1"), gid(5, "::ffff:192.0.2.1")}, {gid(0, "fe80::2"), gid(3, "::ffff:192.0.2.2")});
  EXPECT_EQ(gid_indices(), std::pair(5, 3));
  requested.gid_index = 5;
  EXPECT_THAT(refusal(), HasSubstr("at index 5"));
  requested.gid_index = 0;
  EXPECT_EQ(gid_indices(), std::pair(0, 0));
}

TEST_F(ChoosePath, PrefersIpv4AndNeverMixesFamilies) {
  roce({gid(1, "2001:db8::1"), gid(2, "::ffff:192.0.2.1")},
       {gid(1, "2001:db8::2"), gid(2, "::ffff:192.0.2.2")});
  EXPECT_EQ(gid_indices(), std::pair(2, 2));
  there.gids.pop_back();
  EXPECT_EQ(gid_indices(), std::pair(1, 1));
  here.gids.erase(here.gids.begin());
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("192.0.2.1"), HasSubstr("2001:db8::2")));
}

TEST_F(ChoosePath, PrefersRoceV2AndNeverMixesVersions) {
  roce({gid(2, "::ffff:192.0.2.1", GidType::kRoceV1), gid(3, "::ffff:192.0.2.1")},
       {gid(2, "::ffff:192.0.2.2", GidType::kRoceV1), gid(3, "::ffff:192.0.2.2")});
  EXPECT_EQ(gid_indices(), std::pair(3, 3));
  there.gids.pop_back();
  EXPECT_EQ(gid_indices(), std::pair(2, 2));
  here.gids.erase(here.gids.begin());
  EXPECT_THAT(refusal(), HasSubstr("no GIDs of one type"));
}

TEST_F(ChoosePath, PrefersTheSharedSubnet) {
  roce({gid(1, "::ffff:198.51.100.1"), gid(2, "::ffff:192.0.2.1")}, {gid(1, "::ffff:192.0.2.2")});
  EXPECT_EQ(gid_indices(), std::pair(2, 1));
}

TEST_F(ChoosePath, TakesTheSmallerMtu) {
  there.mtu = 1024;
  EXPECT_EQ(choose().ends[0].mtu, 1024U);
  requested.mtu = 512;
  EXPECT_EQ(choose().ends[1].mtu, 512U);
  requested.mtu = 2048;
  EXPECT_THAT(refusal(), HasSubstr("4096 here, 1024 there"));
}

TEST_F(ChoosePath, UsesAGrhOnInfiniBandOnlyWhereNeeded) {
  EXPECT_FALSE(choose().ends[0].global);
  there.grh_required = true;
  EXPECT_TRUE(choose().ends[0].global && choose().ends[1].global);
  there = port(LinkLayer::kInfiniBand, {gid(0, "fec0::2", GidType::kInfiniBand)});
  EXPECT_TRUE(choose().ends[0].global);
}

TEST_F(ChoosePath, NeedsASharedPartitionWithAFullMember) {
  here.pkeys = {0x7fff, 0, 0x8005};
  there.pkeys = {0x7fff, 0x0005};
  EXPECT_EQ(choose().ends[0].pkey_index, 2);
  EXPECT_EQ(choose().ends[1].pkey_index, 1);
  requested.pkey = 0xffff;
  EXPECT_THAT(refusal(), HasSubstr("share no partition 0xffff"));
}

TEST_F(ChoosePath, SaysWhyAPortCannotServe) {
  EXPECT_THAT(refusal(Fault::kCannotStart, /*need_mlx5=*/true), HasSubstr("near has no mlx5 device"));
  there.link_layer = LinkLayer::kRoce;
  EXPECT_THAT(refusal(), HasSubstr("link layers differ"));
  there.active = false;
  EXPECT_THAT(refusal(), HasSubstr("far has no active RDMA port"));
}

TEST_F(ChoosePath, UsesTheConnectionManagerOnIwarp) {
  EXPECT_FALSE(choose().ends[0].rdma_cm);
  here = there = port(LinkLayer::kIwarp, {});
  requested.traffic_class = 8;
  const Path path = choose();
  EXPECT_TRUE(path.ends[0].rdma_cm && path.ends[1].rdma_cm && !path.ends[0].global);
  EXPECT_EQ(path.ends[1].traffic_class, 8);
}

TEST_F(ChoosePath, RefusesWhatTheConnectionManagerChooses) {
  const std::pair<PathOptions, const char*> cases[] = {{{{}, 0, {}, {}, {}, {}, true}, "--gid-index"},
                                                       {{{}, {}, 1024, {}, {}, {}, true}, "--mtu"},
                                                       {{{}, {}, {}, 1, {}, {}, true}, "--sl"},
                                                       {{{}, {}, {}, {}, 8, {}, true}, "--tclass"},
                                                       {{{}, {}, {}, {}, {}, 0xffff, true}, "--pkey"}};
  for (const auto& [given, option] : cases) {
    requested = given;
    EXPECT_THAT(refusal(Fault::kMisuse), HasSubstr(option));
  }
}

}  // namespace
}  // namespace uctool
