#include "fabric/analysis/rails.h"

#include <map>

namespace uctool::fabric {

Rails find_rails(const std::vector<std::vector<std::string>>& ports_by_host) {
  std::map<std::pair<size_t, std::string>, size_t> hosts;  // By length first, so that mlx5_10 follows mlx5_9.
  for (const std::vector<std::string>& ports : ports_by_host) {
    for (const std::string& port : ports) ++hosts[{port.size(), port}];
  }
  Rails rails;
  for (const auto& [port, count] : hosts)
    (2 * count >= ports_by_host.size() ? rails.common : rails.rare).push_back(port.second);
  return rails;
}

}  // namespace uctool::fabric
