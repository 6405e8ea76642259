#pragma once

// The way into the transports. To move data:
//   1. open_iface() opens a transport on a port, and a Worker (transport/protocol/worker.h) takes it over.
//   2. The Worker makes a Connection for each peer. The two ends swap addresses, and connect.
//   3. Buffers are registered, and their keys swapped.
//   4. A Connection then takes puts, gets, messages and atomics.
//   5. Worker::progress() runs completions and handlers.
// One thread owns an interface and all that is made from it.

#include <vector>

#include "transport/core/transport_info.h"

namespace uctool {

/// In the order in which `uctool info` shows them.
const std::vector<TransportInfo>& transports();
/// Also knows UCX's names for shm. Throws a Fault::kMisuse for an unknown name.
const TransportInfo& find_transport(std::string_view name);
std::unique_ptr<Iface> open_iface(const IfaceConfig& config);

/// The settings of all transports, each once.
std::vector<const SettingInfo*> all_settings();
/// The names of the transports that obey a setting, separated by spaces.
std::string transports_obeying(const SettingInfo& setting);
/// Takes "KEY=VALUE". Throws a Fault::kMisuse for an unknown key or a bad value.
void assign(Settings& settings, std::string_view assignment);
/// Throws a Fault::kMisuse unless every given setting is valid and obeyed by the transport.
void check_settings(const Settings& settings, const TransportInfo& transport);

}  // namespace uctool
