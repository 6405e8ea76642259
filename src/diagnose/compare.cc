#include "diagnose/compare.h"

#include <fmt/core.h>

namespace uctool {

Findings compare_ports(const PortFacts& here, const PortFacts& there) {
  Findings out;
  if (here.bits_per_s > 0 && there.bits_per_s > 0 && here.bits_per_s != there.bits_per_s) {
    out.push_back(
        {"ends_rate", Verdict::kWarn,
         fmt::format("the ports' rates differ: {:.4g} Gb/s here, {:.4g} Gb/s there", here.bits_per_s / 1e9,
                     there.bits_per_s / 1e9),
         "the slower one sets the pace; unless that is meant, check its cable and its switch port"});
  }
  if (here.mtu != there.mtu) {
    out.push_back({"ends_mtu", Verdict::kWarn,
                   fmt::format("the ports' MTUs differ: {} here, {} there", here.mtu, there.mtu),
                   "uctool takes the smaller, but programs that do not will fail; set one MTU at both ends"});
  }
  if (here.link_layer == LinkLayer::kInfiniBand && here.subnet_prefix() != there.subnet_prefix()) {
    out.push_back(
        {"ends_subnet", Verdict::kWarn, "the ports are in different InfiniBand subnets",
         "only an InfiniBand router joins those; choose ports on one fabric with -d and --peer-device"});
  }
  if (here.firmware != there.firmware) {
    out.push_back({"ends_firmware", Verdict::kNote,
                   fmt::format("the firmware differs: {} here, {} there", here.firmware, there.firmware),
                   "if the cards are alike, give them one version"});
  }
  if (out.empty()) out.push_back({"ends", Verdict::kOk, "the ports are alike: " + here.summary()});
  return out;
}

}  // namespace uctool
