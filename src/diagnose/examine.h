#pragma once

#include <string>

#include "diagnose/finding.h"
#include "diagnose/sysfs.h"

// What is wrong with one host. examine() reads the devices from sysfs, live or saved (host_view.h), runs the
// checks of checks.h on them, and returns Findings. A new check is a function there and an entry in a list in
// examine.cc. Runs use the rest directly: counters.h for the error counters that rose, limits.h for what held
// bandwidth down, and symptoms.h for the checks that may explain an error.
namespace uctool {

/// Which part of a host matters. The checks of the whole host always run.
struct Scope {
  std::string device{};  ///< Empty for all.
  uint8_t port = 0;      ///< 0 for all.
  /// With a device and a port: the IP address of the peer's GID, to check the route there from `gid_index`.
  std::string peer_address{};
  uint8_t gid_index = 0;
};

/// Runs every check, and changes nothing.
Findings examine(const Sysfs& sys, const Scope& scope = {});

}  // namespace uctool
