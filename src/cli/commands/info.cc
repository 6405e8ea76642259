#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/units.h"
#include "cli/command.h"
#include "cli/common_options.h"
#include "cli/manual/description.h"
#include "cli/output/context.h"
#include "session/survey.h"
#include "transport/registry.h"

namespace uctool {
namespace {

using Ordered = nlohmann::ordered_json;

/// Calls `visit(transfer, layout)` for each pair that is an operation.
template <class Visit>
void for_each_layout(Visit visit) {
  for (const Transfer transfer : {Transfer::kPut, Transfer::kGet, Transfer::kAm}) {
    for (const Layout layout : {Layout::kShort, Layout::kShortIov, Layout::kBcopy, Layout::kZcopy}) {
      if (exists(transfer, layout)) visit(transfer, layout);
    }
  }
}

std::string show_limit(const Value& value) {
  const uint64_t limit = std::get<uint64_t>(value);
  return limit == Caps::kUnlimited ? "any" : limit == 0 ? "emul" : format_size(limit);
}

std::vector<Column> offering_columns() {
  std::vector<Column> columns = {{"tl", "tl", -8}, {"device", "device", -9}, {"usable", ""}};
  for_each_layout([&](Transfer transfer, Layout layout) {
    const std::string title =
        fmt::format("{}.{}", name(transfer), name(layout).substr(layout == Layout::kShortIov ? 6 : 0));
    columns.push_back({fmt::format("max_{}_{}", name(transfer), name(layout)), title,
                       static_cast<int>(title.size()), show_limit});
  });
  columns.insert(columns.end(), {{"max_iov", ""},
                                 {"native_atomics", ""},
                                 {"reason", ""},
                                 {"", "native atomics, or why it cannot be used", -1}});
  return columns;
}

std::string native_atomics(const Caps& caps) {
  if (caps.atomics == 0 || caps.atomics == Caps::kAllAtomics) return caps.atomics == 0 ? "none" : "all";
  std::vector<std::string> names;
  for (const Op& op : all_ops()) {
    for (const size_t bytes : {size_t{4}, size_t{8}}) {
      if (!op.transfer && caps.native(op.atomic, bytes))
        names.push_back(fmt::format("{}{}", op.name, 8 * bytes));
    }
  }
  return fmt::format("{}", fmt::join(names, " "));
}

std::vector<Value> offering_values(const Offering& offering) {
  const bool usable = offering.reason.empty();
  const auto if_usable = [&](const Value& value) { return usable ? value : Value(); };
  std::vector<Value> values = {value_of(offering.transport), value_of(offering.device), usable};
  for_each_layout([&](Transfer transfer, Layout layout) {
    values.push_back(if_usable(offering.caps.limit(transfer, layout)));
  });
  const std::string atomics = native_atomics(offering.caps);
  values.insert(values.end(), {if_usable(offering.caps.max_iov), if_usable(atomics),
                               value_of(offering.reason), usable ? atomics : offering.reason});
  return values;
}

std::vector<std::string> heading(const HostFacts& host) {
  std::vector<std::string> lines = {
      fmt::format("{}: uctool {}, Linux {}", host.hostname, host.version, host.kernel), ""};
  for (const PortFacts& port : host.rdma.ports) {
    lines.push_back(
        fmt::format("{}  {}, firmware {}{}", port.name(), port.summary(), port.firmware,
                    port.link_layer == LinkLayer::kInfiniBand ? fmt::format(", LID {}", port.lid) : ""));
    for (const GidFacts& gid : port.gids) lines.push_back(fmt::format("  GID {}: {}", gid.index, gid.text()));
  }
  lines.insert(lines.end(), host.rdma.unusable.begin(), host.rdma.unusable.end());
  if (!host.rdma.any_device()) lines.emplace_back("No RDMA device.");
  lines.insert(lines.end(), {"", "Settings (--set KEY=VALUE), with their defaults:"});
  for (const SettingInfo* setting : all_settings()) {
    lines.push_back(fmt::format("  {:<24} {}", fmt::format("{}={}", setting->key, setting->default_value),
                                setting->help));
    lines.push_back(
        fmt::format("  {:<24} ({}; for {})", "", setting->allowed(), transports_obeying(*setting)));
  }
  lines.insert(
      lines.end(),
      {"",
       "Transports, with the most bytes in one operation (longer ones go in fragments; emul is emulated):"});
  return lines;
}

Ordered context(const HostFacts& host) {
  Ordered devices = Ordered::array();
  for (const PortFacts& port : host.rdma.ports) {
    Ordered gids = Ordered::object();
    for (const GidFacts& gid : port.gids) gids[std::to_string(gid.index)] = gid.text();
    devices.push_back({{"name", port.device},
                       {"port", port.port},
                       {"state", port.state},
                       {"summary", port.summary()},
                       {"firmware", port.firmware},
                       {"lid", port.lid},
                       {"mtu", port.mtu},
                       {"gids", gids},
                       {"pkeys", port.pkeys}});
  }
  return {{"version", version()},
          {"host", describe_host(host)},
          {"devices", devices},
          {"unusable_devices", host.rdma.unusable},
          {"settings", describe_settings()}};
}

Survey take_survey(const PeerOptions& options) {
  const Destination destination = options.destination();
  if (destination.host.empty()) return survey_this_host();
  Session session(options.timeout);
  const FarEnd far_end(session, destination);
  far_end.greet(/*with_rdma=*/false);
  return survey_peer(far_end.peer());
}

}  // namespace

Command info_command() {
  struct Options {
    PeerOptions peer;
    FormatOptions output;
  };
  const auto options = std::make_shared<Options>();
  return {"info",
          "List devices, transports, their limits and settings",
          {options->peer.group(), options->output.group()},
          [options](const std::vector<std::string>&) {
            OutputFile file(options->output.path);
            const auto sink = make_sink(options->output.chosen(), offering_columns(), file);
            fill_sink(*sink, file, [&] {
              const Survey survey = take_survey(options->peer);
              sink->begin(heading(survey.host), context(survey.host));
              for (const Offering& offering : survey.offerings) sink->row(offering_values(offering));
            });
            return kExitPassed;
          }};
}

}  // namespace uctool
