#include <fmt/core.h>
#include <sched.h>

#include "diagnose/checks.h"
#include "diagnose/placement.h"

namespace uctool {
namespace {

/// "0000:03:00", which the functions of one card share, along with its link.
std::string card_of(const DeviceView& device) {
  const std::optional<Sysfs> function = device.dir.at("device").resolved();
  if (!function || function->has("physfn")) return device.name;
  return function->path().substr(0, function->path().size() - 2);
}

Finding judge_link(const std::vector<Sysfs>& chain, const PcieLink& link) {
  const std::optional<PcieLink> best = pcie_link(chain[0], "max");
  if (!best) return {"pcie_link", Verdict::kUnknown, "the card's fastest PCIe link cannot be read"};
  if (link.bits_per_s() >= best->bits_per_s())
    return {"pcie_link", Verdict::kOk, "PCIe runs at " + link.text()};
  const std::optional<PcieLink> slot = chain.size() > 1 ? pcie_link(chain[1], "max") : std::nullopt;
  const bool all_of_slot = slot && link.lanes >= std::min(slot->lanes, best->lanes) &&
                           link.gigatransfers >= std::min(slot->gigatransfers, best->gigatransfers);
  const std::string found = fmt::format("PCIe runs at {}, but the card can do {}", link.text(), best->text());
  if (all_of_slot) {  // pcie_capacity says whether that matters.
    return {"pcie_link", Verdict::kNote, found, fmt::format("its slot offers only {}", slot->text())};
  }
  return {
      "pcie_link", Verdict::kWarn, found,
      fmt::format(
          "that may limit bandwidth; reseat the card, and see the slot's BIOS settings and `lspci -vv -s {}`",
          chain[0].name())};
}

Finding judge_capacity(const DeviceSubject& subject) {
  const Placement placement = read_placement(subject.device.dir);
  const std::string card = card_of(subject.device);
  double own = 0;
  double all = 0;
  for (const DeviceView& device : subject.host.devices) {
    if (&device != &subject.device && card_of(device) != card) continue;
    for (const PortView& port : device.ports) {
      if (!port.active()) continue;
      // Up to QDR, the nominal rate counts the line coding too.
      const double rate = port.verbs ? port.verbs->bits_per_s : port.bits_per_s;
      all += rate;
      if (&device == &subject.device) own = std::max(own, rate);
    }
  }
  const std::string found =
      fmt::format("PCIe ({}) carries {:.0f} Gb/s, and the card's active ports {:.0f} Gb/s", placement.pcie,
                  placement.pcie_bits_per_s / 1e9, all / 1e9);
  if (placement.pcie_bits_per_s >= all) return {"pcie_capacity", Verdict::kOk, found};
  return {"pcie_capacity", Verdict::kWarn, found,
          fmt::format("{}; move the card to a faster or wider slot",
                      placement.pcie_bits_per_s >= own ? "one port can run at full rate, but not all at once"
                                                       : "the port cannot reach its rate")};
}

Finding judge_errors(const Sysfs& function) {
  const auto total = [&](const char* file, const char* key) {
    return number_after(function.text(file).value_or(""), key);
  };
  const auto corrected = total("aer_dev_correctable", "TOTAL_ERR_COR");
  const auto nonfatal = total("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL");
  const auto fatal = total("aer_dev_fatal", "TOTAL_ERR_FATAL");
  if (!corrected || !nonfatal || !fatal)
    return {"pcie_errors", Verdict::kUnknown, "PCIe error counts cannot be read"};
  if (*corrected + *nonfatal + *fatal == 0) return {"pcie_errors", Verdict::kOk, "no PCIe errors since boot"};
  constexpr uint64_t kManyCorrected = 1000;
  return {"pcie_errors",
          *nonfatal + *fatal != 0 || *corrected >= kManyCorrected ? Verdict::kWarn : Verdict::kNote,
          fmt::format("PCIe errors since boot: {} corrected, {} uncorrected, {} fatal", *corrected, *nonfatal,
                      *fatal),
          "if they keep rising, reseat the card or its riser; `dmesg | grep AER` says when they came"};
}

}  // namespace

void check_pcie(const DeviceSubject& subject, Findings& out) {
  if (subject.device.software) return;
  const Sysfs function = subject.device.dir.at("device");
  const std::vector<Sysfs> chain = pci_chain(function);
  const std::optional<PcieLink> link = pcie_link(function, "current");
  if (link && !chain.empty()) {
    out.insert(out.end(), {judge_link(chain, *link), judge_capacity(subject)});
  } else {
    out.push_back({"pcie_link", Verdict::kUnknown, "the PCIe link cannot be read"});
  }
  out.push_back(judge_errors(function));
}

void check_numa(const DeviceSubject& subject, Findings& out) {
  if (subject.device.software) return;
  const Placement placement = read_placement(subject.device.dir);
  if (!placement.near(0).has_value()) {
    out.push_back({"numa", Verdict::kUnknown, "its NUMA node is not known"});
    return;
  }
  const std::string found =
      fmt::format("it is on NUMA node {}, with CPUs {}", placement.numa_node, placement.local_cpus);
  cpu_set_t allowed;
  bool reachable = !subject.host.sys.is_live() || sched_getaffinity(0, sizeof allowed, &allowed) != 0;
  for (int cpu = 0; !reachable && cpu < CPU_SETSIZE; ++cpu)
    reachable = CPU_ISSET(static_cast<size_t>(cpu), &allowed) && placement.near(cpu) == true;
  out.push_back(
      reachable ? Finding{"numa", Verdict::kOk, found}
                : Finding{"numa", Verdict::kWarn, found + ", none of which this process may use",
                          fmt::format("its traffic would cross between sockets; run under `numactl -N {0} -m "
                                      "{0}`, or ask the scheduler for those CPUs",
                                      placement.numa_node)});
}

}  // namespace uctool
