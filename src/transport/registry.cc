#include "transport/registry.h"

#include <fmt/ranges.h>

#include "base/spelling.h"
#include "transport/verbs/reliable/settings.h"

namespace uctool {
namespace {

const SettingInfo& find_setting(std::string_view key) {
  std::vector<std::string> keys;
  for (const SettingInfo* setting : all_settings()) {
    if (setting->key == key) return *setting;
    keys.emplace_back(setting->key);
  }
  const std::string guess = did_you_mean(key, keys);
  throw Error(Fault::kMisuse, fmt::format("there is no setting '{}'", key),
              guess.empty() ? "`uctool info` lists the settings" : guess);
}

/// Refuses the GPU memory that a transport or a setting cannot serve.
void check_memory(const TransportInfo& transport, const IfaceConfig& config) {
  const MemoryType own = config.memory;
  if (std::max(own.kind, config.peer_memory.kind) > MemoryType::kCudaManaged)
    throw Error(Fault::kBroke, "the memory type is malformed");
  if (!config.uses_gpu()) return;
  if (config.settings.enabled(kMemNonblock))
    throw unsupported("mem.nonblock=y is for host memory: GPU memory cannot be mapped untouched");
  if (transport.needs == TransportInfo::Needs::kOneProcess && own.on_gpu() && config.peer_memory.on_gpu() &&
      own.gpu != config.peer_memory.gpu) {
    throw unsupported("self copies on one GPU", "use --tl shm between two");
  }
  if (transport.qp_type == TransportInfo::QpType::kUd) {
    throw unsupported(std::string(transport.name) +
                          " cannot reach GPU memory: its puts and gets are messages that the CPU unpacks",
                      "use --tl rc_verbs, or --tl tcp to stage through the host");
  }
  if (!transport.rdma()) return;
  if (own.kind == MemoryType::kCudaManaged || config.peer_memory.kind == MemoryType::kCudaManaged) {
    throw unsupported(
        "a NIC cannot register managed memory: neither dma-buf nor nvidia-peermem pins its pages",
        "use --mem cuda, or --tl tcp to stage through the host");
  }
  if (own.on_gpu() && config.settings.number(kIbTxInlineResp) != 0) {
    throw unsupported("ib.tx_inline_resp has the CPU copy replies into place, and it cannot reach GPU memory",
                      "use --set ib.tx_inline_resp=0");
  }
}

}  // namespace

const TransportInfo& find_transport(std::string_view name) {
  if (name == "posix" || name == "sysv") name = "shm";
  std::vector<std::string> known;
  for (const TransportInfo& transport : transports()) {
    if (transport.name == name) return transport;
    known.emplace_back(transport.name);
  }
  throw Error(Fault::kMisuse,
              fmt::format("there is no transport '{}'; choose from {}", name, fmt::join(known, ", ")),
              did_you_mean(name, known));
}

std::unique_ptr<Iface> open_iface(const IfaceConfig& config) {
  const TransportInfo& transport = find_transport(config.transport);
  check_settings(config.settings, transport);
  check_memory(transport, config);
  std::unique_ptr<Iface> iface = transport.open(config);
  iface->adopt_memory();
  return iface;
}

std::vector<const SettingInfo*> all_settings() {
  std::vector<const SettingInfo*> all;
  for (const TransportInfo& transport : transports()) {
    for (const SettingTable table : transport.settings) {
      if (std::find(all.begin(), all.end(), table[0]) == all.end())
        all.insert(all.end(), table.begin(), table.end());
    }
  }
  return all;
}

std::string transports_obeying(const SettingInfo& setting) {
  std::vector<std::string_view> names;
  for (const TransportInfo& transport : transports()) {
    if (transport.obeys(setting.key)) names.push_back(transport.name);
  }
  return fmt::to_string(fmt::join(names, " "));
}

void assign(Settings& settings, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  misuse_if(equals == std::string_view::npos, fmt::format("'{}' is not of the form KEY=VALUE", assignment));
  const SettingInfo& setting = find_setting(assignment.substr(0, equals));
  setting.check(assignment.substr(equals + 1));
  settings.given[std::string(setting.key)] = assignment.substr(equals + 1);
}

void check_settings(const Settings& settings, const TransportInfo& transport) {
  for (const auto& [key, value] : settings.given) {
    const SettingInfo& setting = find_setting(key);
    setting.check(value);
    if (transport.obeys(key)) continue;
    throw Error(Fault::kMisuse, fmt::format("--set {} does not apply to {}; it is for: {}", key,
                                            transport.name, transports_obeying(setting)));
  }
}

}  // namespace uctool
