#include "cli/common_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "base/text.h"
#include "base/units.h"
#include "transport/registry.h"

namespace uctool {
namespace {

Option gid_option(PathOptions& path) {
  return {"-x,--gid-index", "N[,PEER]", "GID index at both ends, or at this end and the far end",
          [&path](Text text) {
            const std::vector<std::string> parts = split_list(text);
            misuse_if(parts.size() > 2, fmt::format("'{}' names more than one GID for each end", text));
            const auto index = [&](size_t end) {
              return static_cast<uint8_t>(parse_integer(parts[end], 0, UINT8_MAX));
            };
            path.gid_index = index(0);
            path.peer_gid_index = parts.size() == 2 ? std::optional(index(1)) : std::nullopt;
          }};
}

std::string transport_names() {
  std::vector<std::string_view> names;
  for (const TransportInfo& transport : transports()) names.push_back(transport.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Option text_option(std::string names, std::string value, std::string help, std::string& target) {
  return {std::move(names), std::move(value), std::move(help), [&target](Text text) {
            misuse_if(text.empty(), "it cannot be empty");
            target = text;
          }};
}

Option choice_option(std::string names, const std::vector<std::string>& choices, std::string help,
                     std::function<void(size_t)> take) {
  const std::string list = fmt::format("{}", fmt::join(choices, "|"));
  return {std::move(names), list, std::move(help), [choices, list, take = std::move(take)](Text text) {
            const auto found = std::find(choices.begin(), choices.end(), lower_case(text));
            misuse_if(found == choices.end(), fmt::format("'{}' is not one of {}", text, list));
            take(static_cast<size_t>(found - choices.begin()));
          }};
}

std::vector<Option> AccessOptions::options(bool server) {
  return {integer_option<uint16_t>("-p,--port", fmt::format("Control port (default {})", kDefaultPort), port,
                                   server ? 0 : 1, UINT16_MAX),
          text_option("--key-file", "FILE", "Read the key here, unless UCTOOL_KEY is set", key_file),
          {"--open", "", "Use no key; both ends must say so", [this](Text) { open = true; }}};
}

AuthKey AccessOptions::key(bool server) const {
  misuse_if(open && !key_file.empty(), "--open and --key-file exclude each other");
  return open ? AuthKey{} : load_key(key_file, /*create=*/server);
}

OptionGroup PeerOptions::group() {
  OptionGroup group{"Far end", access.options(/*server=*/false)};
  group.options.push_back(text_option("HOST", "", "Where `uctool serve` runs; without it, this host", host));
  group.options.push_back(
      {"--ssh", "", "Start the far end through ssh, with no server or key", [this](Text) { ssh = true; }});
  group.options.push_back(text_option("--ssh-command", "COMMAND",
                                      "In place of ssh, with any options; implies --ssh", ssh_command));
  group.options.push_back(text_option("--remote-path", "FILE",
                                      "uctool on HOST (default: as here, else in its PATH); implies --ssh",
                                      remote_path));
  group.options.push_back(
      {"--timeout", "TIME", "Longest wait with no progress (default 10s)", [this](Text text) {
         timeout = parse_duration(text);
         misuse_if(timeout < std::chrono::milliseconds(100) || timeout > std::chrono::hours(24),
                   fmt::format("'{}' is not from 100ms to 24h", text));
       }});
  return group;
}

Destination PeerOptions::destination() const {
  if (!host.empty() && !uses_ssh()) {
    misuse_if(host.find('@') != std::string::npos, fmt::format("'{}' names a user, which needs --ssh", host));
    misuse_if(std::ranges::count(host, ':') == 1,
              fmt::format("'{}' is no host: give the port with -p", host));
    return {host, access.port.value_or(kDefaultPort), access.key(/*server=*/false)};
  }
  misuse_if(access.port || access.open || !access.key_file.empty(),
            "--port, --open and --key-file are for a HOST that runs `uctool serve`");
  if (!uses_ssh()) return {};
  misuse_if(host.empty() || host.starts_with('-'), "--ssh needs a HOST");

  // The remote shell gets quoted words. The local shell splits only the user's own --ssh-command.
  const std::string program = shell_words({remote_path.empty() ? responder_command()[0] : remote_path});
  const std::string remote =
      remote_path.empty()
          ? fmt::format("test -x {0} && exec {0} respond --ssh; exec uctool respond --ssh", program)
          : fmt::format("exec {} respond --ssh", program);
  Destination destination{host, kDefaultPort, {}};
  destination.launcher = {
      "/bin/sh", "-c", fmt::format("exec {} \"$@\"", ssh_command.empty() ? "ssh -T" : ssh_command),
      "uctool",  host, remote};
  return destination;
}

OptionGroup RouteOptions::group() {
  PathOptions& path = requested.path;
  return {"Transport and path",
          {{"--tl", "NAME", transport_names() + " (default: the best)",
            [this](Text text) { requested.transport = find_transport(lower_case(text)).name; }},
           {"-d,--device", "NAME[:PORT]", "Device (for tcp, a netdev), at both ends unless --peer-device",
            [&path](Text text) { path.ends[0] = parse_device(text); }},
           {"--peer-device", "NAME[:PORT]", "Device at the far end",
            [&path](Text text) { path.ends[1] = parse_device(text); }},
           integer_option<uint8_t>("-i,--ib-port", "Port of the device", ib_port, 1, UINT8_MAX),
           gid_option(path),
           {"-m,--mtu", "BYTES", "Path MTU: 256, 512, 1024, 2048 or 4096",
            [&path](Text text) {
              const uint64_t mtu = parse_size(text);
              misuse_if(mtu < 256 || mtu > 4096 || !std::has_single_bit(mtu),
                        fmt::format("'{}' is not 256, 512, 1024, 2048 or 4096", text));
              path.mtu = static_cast<uint32_t>(mtu);
            }},
           integer_option<uint8_t>("-S,--sl", "Service level", path.sl, 0, 15),
           integer_option<uint8_t>("--tclass", "Traffic class, in both directions", path.traffic_class, 0,
                                   UINT8_MAX),
           integer_option<uint16_t>("--pkey", "Partition key, such as 0x8001", path.pkey, 1, UINT16_MAX),
           {"-R,--rdma-cm", "", "Connect rc_verbs through librdmacm, as iWARP needs",
            [&path](Text) { path.rdma_cm = true; }},
           {"--mem", "host|huge|cuda|cuda-managed[,TARGET]",
            "Memory at both ends, or here and at the far end; cuda:1 is GPU 1 (default host)",
            [this](Text text) { memory = parse_memory(text); }},
           {"--set", "KEY=VALUE", "A transport setting; `uctool info` lists them",
            [this](Text text) { assign(requested.settings, text); }, true},
           {"--cpu", "A[,B]", "Pin this end, and the far end (default: cores near the device)",
            [this](Text text) {
              const std::vector<std::string> parts = split_list(text);
              misuse_if(parts.size() > 2, fmt::format("'{}' names more than one CPU for each end", text));
              for (size_t end = 0; end < parts.size(); ++end)
                cpus[end] = static_cast<int>(parse_integer(parts[end], 0, 8191));
            }}}};
}

ConnectPlan RouteOptions::plan(const PeerOptions& peer) const {
  ConnectPlan plan;
  plan.route = requested;
  auto& [here, there] = plan.route.path.ends;
  misuse_if(ib_port && here.port.value_or(*ib_port) != *ib_port,
            "--device and --ib-port name different ports");
  if (ib_port) here.port = ib_port;
  if (there.device.empty()) there = here;
  if (!there.port) there.port = ib_port;

  const bool in_process = !requested.transport.empty() &&
                          find_transport(requested.transport).needs == TransportInfo::Needs::kOneProcess;
  misuse_if(in_process && !peer.host.empty(), "--tl self stays inside one process, so it takes no HOST");
  misuse_if(in_process && cpus[1] && cpus[1] != cpus[0],
            "--tl self has only one end, so --cpu takes one CPU");
  plan.destination = peer.destination();
  plan.destination.in_process = in_process;
  plan.memory = memory;
  plan.first_cpus = cpus;
  plan.timeout = peer.timeout;
  return plan;
}

OptionGroup FormatOptions::group() {
  const auto choose = [this](Format chosen) {
    misuse_if(format.value_or(chosen) != chosen, "another format is already chosen");
    format = chosen;
  };
  std::vector<std::string> names = {"table", "csv", "json"};
  if (offers_junit) names.emplace_back("junit");
  if (offers_prometheus) names.emplace_back("prometheus");
  return {"Output",
          {choice_option("--format", names, "Default: by the ending of -o, else table",
                         [choose, names](size_t index) {
                           choose(names[index] == "prometheus" ? Format::kPrometheus
                                                               : static_cast<Format>(index));
                         }),
           {"--csv", "", "Same as --format csv", [choose](Text) { choose(Format::kCsv); }},
           {"--json", "", "Same as --format json", [choose](Text) { choose(Format::kJson); }},
           text_option("-o,--output", "FILE", "Write the results here", path)}};
}

Format FormatOptions::chosen() const {
  if (format) return *format;
  const std::string name = lower_case(path);
  misuse_if(name.ends_with(".html"),
            "-o: for a page, write a .csv or .json file, and give that to `uctool report`");
  if (offers_junit && name.ends_with(".xml")) return Format::kJunit;
  if (offers_prometheus && name.ends_with(".prom")) return Format::kPrometheus;
  return name.ends_with(".csv") ? Format::kCsv : name.ends_with(".json") ? Format::kJson : Format::kTable;
}

}  // namespace uctool
