#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace uctool {

/// One setting of `--set` and `uctool info`. It is defined in the folder of the code that obeys it.
struct SettingInfo {
  std::string_view key;
  std::string_view default_value;
  /// "y|n"; "a,b" for a list of those; empty for a number between `min` and `max`.
  std::string_view choices;
  uint64_t min;
  uint64_t max;
  std::string_view help;

  /// "y|n" or "0..7".
  std::string allowed() const;
  /// Throws a Fault::kMisuse for a value that it does not take.
  void check(std::string_view value) const;
};

using SettingTable = std::span<const SettingInfo* const>;

/// The transport settings that the user gave. transport/registry.h adds to them and checks them.
struct Settings {
  std::map<std::string, std::string> given;

  bool has(const SettingInfo& setting) const { return given.contains(std::string(setting.key)); }
  /// The value given, or else the default.
  std::string text(const SettingInfo& setting) const;
  uint64_t number(const SettingInfo& setting) const;
  bool enabled(const SettingInfo& setting) const { return text(setting) == "y"; }
};

inline constexpr SettingInfo kMemNonblock{
    "mem.nonblock", "n", "y|n", 0, 0, "Map buffers without touching their pages"};
inline constexpr const SettingInfo* kMemorySettings[] = {&kMemNonblock};

}  // namespace uctool
