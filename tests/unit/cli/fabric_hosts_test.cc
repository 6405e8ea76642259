#include "cli/commands/fabric/hosts.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/random.h"

namespace uctool {
namespace {

using testing::ElementsAre;

TEST(FabricHosts, ExpandsRanges) {
  EXPECT_THAT(parse_hosts("node[008-010,5],login"),
              ElementsAre("node008", "node009", "node010", "node5", "login"));
  EXPECT_THAT(parse_hosts("r[1-2]n[9-10].ib"), ElementsAre("r1n9.ib", "r1n10.ib", "r2n9.ib", "r2n10.ib"));
  EXPECT_THAT(parse_hosts("10.0.0.[1-2], [fd00::1] fd00::[2-3] me@n1"),
              ElementsAre("10.0.0.1", "10.0.0.2", "fd00::1", "fd00::2", "fd00::3", "me@n1"));
  EXPECT_EQ(parse_hosts("n[1-16384]").size(), 16384);
}

TEST(FabricHosts, ReadsWhatPeopleAndSchedulersWrite) {
  EXPECT_THAT(
      parse_hosts("# rack 1\r\n\r\na slots=4 max_slots=8\r\n\tb:16  # new\rA\nc slots = 2\nd 8\nb\ne;f,\n"),
      ElementsAre("a", "b", "c", "d", "e", "f"));
  EXPECT_THAT(parse_hosts(R"("a","8")"), ElementsAre("a"));
}

TEST(FabricHosts, RefusesTheRest) {
  for (const char* text :
       {"n[1-", "n[4-1]", "n[a-c]", "n[]", "n1]", "[compute]", "-oProxyCommand", "$(id)", "slots=4",
        "n1:eth0", "7", "n{1..4}", "n[1-16385]", "n[1-999999999]", "a[1-200]b[1-200]"}) {
    EXPECT_THROW(parse_hosts(text), Error) << text;
  }
}

TEST(FabricHosts, RefusesNumbersThatTheResolverWouldTakeForAnotherAddress) {
  for (const char* text : {"10.0.0.010", "10.0.0.[08-12]", "me@10.0.0.010", "10.0.7", "n1,8.0"})
    EXPECT_THROW(parse_hosts(text), Error) << text;
}

TEST(FabricHosts, AnyTextGivesPlainNamesOrAnError) {
  constexpr std::string_view kLetters = "ab019[[]]--,,:= #\r\n'";
  Random random(1);
  for (int i = 0; i < 20000; ++i) {
    std::string text(random.below(12), ' ');
    for (char& c : text) c = kLetters[random.below(kLetters.size())];
    try {
      for (const std::string& name : parse_hosts(text))
        ASSERT_TRUE(!name.empty() && name[0] != '-' &&
                    name.find_first_not_of("ab0123456789:-") == std::string::npos)
            << text;
    } catch (const Error& error) {
      ASSERT_EQ(error.fault, Fault::kMisuse);
    }
  }
}

}  // namespace
}  // namespace uctool
