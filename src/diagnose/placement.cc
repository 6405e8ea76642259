#include "diagnose/placement.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/units.h"

namespace uctool {

double PcieLink::bits_per_s() const {
  const double coding = gigatransfers <= 5 ? 0.8 : gigatransfers <= 32 ? 128.0 / 130 : 242.0 / 256;
  return gigatransfers * 1e9 * coding * static_cast<double>(lanes);
}

std::string PcieLink::text() const { return fmt::format("{:g} GT/s x{}", gigatransfers, lanes); }

std::vector<Sysfs> pci_chain(const Sysfs& function) {
  std::vector<Sysfs> chain;
  std::optional<Sysfs> next = function.resolved();
  // A bridge's folder is named for its address, "0000:03:00.0", and holds those of the functions below it.
  while (next && (chain.empty() || next->name().rfind('.') == next->name().rfind(':') + 3)) {
    chain.push_back(*next);
    next = next->at("..").resolved();
  }
  return chain;
}

std::optional<PcieLink> pcie_link(const Sysfs& function, const std::string& which) {
  const PcieLink link{std::strtod(function.text(which + "_link_speed").value_or("").c_str(), nullptr),
                      function.number(which + "_link_width").value_or(0)};
  constexpr uint64_t kMostLanes = 32;  // The kernel says 255 where it cannot tell.
  if (link.gigatransfers > 0 && link.lanes > 0 && link.lanes <= kMostLanes) return link;
  return std::nullopt;
}

std::optional<bool> Placement::near(int cpu) const {
  if (numa_node < 0 || local_cpus.empty()) return std::nullopt;
  for (const std::string& range : split_list(local_cpus)) {
    const std::optional<uint64_t> first = leading_number(range);
    if (!first) return std::nullopt;
    const auto wanted = static_cast<uint64_t>(cpu);
    if (wanted >= *first && wanted <= leading_number(range.substr(range.find('-') + 1))) return true;
  }
  return false;
}

Placement read_placement(const Sysfs& device) {
  Placement placement;
  const Sysfs function = device.at("device");
  if (const auto node = function.number("numa_node"); node && *node <= INT16_MAX)
    placement.numa_node = static_cast<int>(*node);
  placement.local_cpus = function.text("local_cpulist").value_or("");
  // Above a virtual function the bridges may be a hypervisor's inventions.
  if (!pcie_link(function, "current")) return placement;
  for (const Sysfs& step : pci_chain(function)) {
    const std::optional<PcieLink> link = pcie_link(step, "current");
    if (!link || (!placement.pcie.empty() && link->bits_per_s() >= placement.pcie_bits_per_s)) continue;
    placement.pcie = link->text() + (placement.pcie.empty() ? "" : " at the bridge " + step.name());
    placement.pcie_bits_per_s = link->bits_per_s();
  }
  return placement;
}

}  // namespace uctool
