#include "transport/core/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace uctool {
namespace {

bool listed(std::string_view word, std::string_view list, char separator) {
  return word.find(separator) == std::string_view::npos &&
         fmt::format("{0}{1}{0}", separator, list).find(fmt::format("{0}{1}{0}", separator, word)) !=
             std::string::npos;
}

}  // namespace

void SettingInfo::check(std::string_view value) const {
  const auto in_range = [&] {
    try {
      const uint64_t number = parse_size(value);
      return number >= min && number <= max;
    } catch (const Error&) {
      return false;
    }
  };
  const auto chosen = [&] {
    if (choices.find(',') == std::string_view::npos) return listed(value, choices, '|');
    const std::vector<std::string> words = split_list(value);
    return std::all_of(words.begin(), words.end(),
                       [&](const std::string& word) { return listed(word, choices, ','); });
  };
  if (choices.empty() ? in_range() : chosen()) return;
  throw Error(Fault::kMisuse, fmt::format("{} takes {}, not '{}'", key, allowed(), value));
}

std::string SettingInfo::allowed() const {
  if (choices.find(',') != std::string_view::npos) return "a list of " + std::string(choices);
  return choices.empty() ? format_size(min) + ".." + format_size(max) : std::string(choices);
}

std::string Settings::text(const SettingInfo& setting) const {
  const auto found = given.find(std::string(setting.key));
  return found != given.end() ? found->second : std::string(setting.default_value);
}

uint64_t Settings::number(const SettingInfo& setting) const { return parse_size(text(setting)); }

}  // namespace uctool
