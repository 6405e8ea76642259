#include "results/read/json_context.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace uctool::report {
namespace {

using Json = nlohmann::json;

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_primitive() && !value.is_null() ? value.dump() : "";
}

/// Joins the values of those `keys` that the object has.
std::string joined(const Json& object, std::initializer_list<const char*> keys, std::string_view between) {
  std::vector<std::string> parts;
  for (const char* key : keys) parts.push_back(text(member(object, key)));
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, between));
}

/// "a=1, b=2" for the members that hold a single value.
std::string assignments(const Json& object, std::string_view sign) {
  std::vector<std::string> parts;
  for (const auto& item : object.items()) {
    if (const std::string value = text(item.value()); !value.empty())
      parts.push_back(fmt::format("{}{}{}", item.key(), sign, value));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_end(const Json& end) {
  const std::string device = joined(member(end, "device"), {"summary", "firmware"}, ", firmware ");
  return joined(end, {"hostname", "kernel"}, ", ") + (device.empty() ? "" : "; " + device);
}

Suspect suspect_of(const Json& entry) {
  const auto field = [&](const char* key) { return text(member(entry, key)); };
  Suspect suspect{field("host"), field("peer"), field("rail"), field("kind"), field("reason"), {}};
  for (const Json& finding : member(entry, "findings"))
    suspect.evidence.push_back(joined(finding, {"device", "check", "found", "advice"}, ": "));
  suspect.evidence.push_back(assignments(member(entry, "counters"), " +"));
  if (const std::string rises = assignments(member(entry, "peer_counters"), " +"); !rises.empty())
    suspect.evidence.push_back(fmt::format("at {}: {}", suspect.peer, rises));
  std::erase(suspect.evidence, "");
  return suspect;
}

}  // namespace

void check_schema(const Json& file) {
  const Json& schema = member(file, "schema");
  if (!schema.is_number() || !member(file, "results").is_array())
    throw Error(Fault::kMisuse, "it is JSON, but not an object with the schema and the results of a run");
  if (schema != 1) {
    throw Error(Fault::kMisuse,
                fmt::format("it has schema {}, and this release reads schema 1", schema.dump()),
                "use the uctool that wrote it, or a later one");
  }
}

Context context_of(const Json& file) {
  Context context;
  context.pattern = text(member(file, "pattern"));
  context.facts = {{"Command", text(member(file, "command"))},
                   {"Started", text(member(file, "started"))},
                   {"Version", text(member(file, "version"))},
                   {"Pattern", context.pattern},
                   {"This end", describe_end(member(file, "local"))},
                   {"Far end", describe_end(member(file, "remote"))},
                   {"Settings", assignments(member(file, "settings"), "=")}};
  std::erase_if(context.facts, [](const auto& fact) { return fact.second.empty(); });
  for (const Json& note : member(file, "notes")) context.notes.push_back(text(note));
  if (const Json& error = member(file, "error"); !error.is_null()) {
    context.error = joined(error, {"far_end", "message"}, ": ");
    if (context.error.empty()) context.error = "no reason is given";
    if (const std::string remedy = text(member(error, "remedy")); !remedy.empty())
      context.error += "; " + remedy;
  }
  context.judged = member(file, "suspects").is_array();
  for (const Json& entry : member(file, "suspects")) context.suspects.push_back(suspect_of(entry));
  return context;
}

}  // namespace uctool::report
