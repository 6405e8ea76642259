#include "cli/manual/description.h"

#include <nlohmann/json.hpp>

#include "base/version.h"
#include "cli/manual/examples.h"
#include "cli/manual/spelling.h"
#include "transport/registry.h"

namespace uctool {
namespace {

using Ordered = nlohmann::ordered_json;

Ordered describe_examples(std::string_view command) {
  Ordered examples = Ordered::array();
  for (const auto& [line, purpose] : examples_of(command))
    examples.push_back({{"line", line}, {"purpose", purpose}});
  return examples;
}

Ordered describe_command(const Command& command) {
  Ordered groups = Ordered::array();
  for (const OptionGroup& group : command.groups) {
    Ordered options = Ordered::array();
    for (const Option& option : group.options)
      options.push_back({{"names", spellings(option)}, {"value", option.value}, {"help", option.help}});
    groups.push_back({{"title", group.title}, {"options", options}});
  }
  return {{"name", command.name},
          {"summary", command.summary},
          {"synopsis", synopsis(command)},
          {"groups", groups},
          {"examples", describe_examples(command.name)}};
}

}  // namespace

Ordered describe_settings() {
  Ordered settings = Ordered::array();
  for (const SettingInfo* setting : all_settings()) {
    settings.push_back({{"key", setting->key},
                        {"default", setting->default_value},
                        {"allowed", setting->allowed()},
                        {"transports", transports_obeying(*setting)},
                        {"help", setting->help}});
  }
  return settings;
}

std::string describe_commands(const std::vector<Command>& commands) {
  Ordered tree = {
      {"version", version()}, {"examples", describe_examples("")}, {"settings", describe_settings()}};
  for (const TransportInfo& transport : transports())
    tree["transports"].push_back({{"name", transport.name}, {"description", transport.description}});
  for (const Command& command : commands) {
    if (!command.summary.empty()) tree["commands"].push_back(describe_command(command));
  }
  return tree.dump(1) + "\n";
}

}  // namespace uctool
