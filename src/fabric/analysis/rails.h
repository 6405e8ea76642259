#pragma once

#include <string>
#include <vector>

namespace uctool::fabric {

struct Rails {
  std::vector<std::string> common;  ///< At least half of the hosts have them, so the others ought to.
  std::vector<std::string> rare;
};

/// Takes the names of each host's working ports, and splits them by how many hosts have each.
Rails find_rails(const std::vector<std::vector<std::string>>& ports_by_host);

}  // namespace uctool::fabric
