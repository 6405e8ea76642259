#include "transport/core/transport_info.h"

namespace uctool {

bool TransportInfo::obeys(std::string_view setting_key) const {
  return settings_in_force({}).contains(std::string(setting_key));
}

std::map<std::string, std::string> TransportInfo::settings_in_force(const Settings& given) const {
  std::map<std::string, std::string> values;
  for (const SettingTable table : settings) {
    for (const SettingInfo* setting : table) values.emplace(setting->key, given.text(*setting));
  }
  return values;
}

}  // namespace uctool
