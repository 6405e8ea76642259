#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/sysfs.h"

// Where a device sits in its host: behind which PCIe links, and near which CPUs.
namespace uctool {

struct PcieLink {
  double gigatransfers = 0;
  uint64_t lanes = 0;

  /// The rate in each direction, less line coding but with packet headers.
  double bits_per_s() const;
  /// "16 GT/s x8"
  std::string text() const;
};

/// A PCI function's folder, and then each bridge's above it, as far as the root port.
std::vector<Sysfs> pci_chain(const Sysfs& function);
/// `which` is "current" or "max". Empty if unknown, as on a virtual function.
std::optional<PcieLink> pcie_link(const Sysfs& function, const std::string& which);

struct Placement {
  double pcie_bits_per_s = 0;  ///< Of the narrowest link between the device and the CPU; 0 if unknown.
  std::string pcie;            ///< That link, as text.
  int numa_node = -1;
  std::string local_cpus;  ///< "0-7,16-23"; empty if unknown.

  /// Whether the CPU is local to the device; empty if unknown.
  std::optional<bool> near(int cpu) const;
};

/// `device` is its folder in class/infiniband.
Placement read_placement(const Sysfs& device);

}  // namespace uctool
