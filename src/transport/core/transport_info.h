#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "transport/core/iface.h"
#include "transport/loops/stream.h"

namespace uctool {

/// What a transport says of itself. Its own folder defines one, and transport/transports.cc lists them. Other
/// code asks these traits, and never the name.
struct TransportInfo {
  /// What it needs, and so how far it reaches.
  enum class Needs : uint8_t { kOneProcess, kOneHost, kSockets, kRdmaDevice, kMlx5Device };
  enum class QpType : uint8_t { kNone, kRc, kUd, kDc };

  std::string_view name;
  std::string_view description;
  Needs needs;
  QpType qp_type = QpType::kNone;
  bool rdma_cm = false;  ///< Whether it can connect through librdmacm, as iWARP must.
  /// Its counter of retransmissions, if it has one of its own.
  std::string_view retransmissions{};
  /// The tables of the settings that it obeys.
  std::span<const SettingTable> settings;
  std::unique_ptr<Iface> (*open)(const IfaceConfig&);
  /// The timed loops, compiled for its type of endpoint. If it is null, they go through a Connection.
  LoopSelector select_loop = nullptr;

  bool rdma() const { return needs >= Needs::kRdmaDevice; }
  bool mlx5() const { return needs == Needs::kMlx5Device; }
  /// Whether the device acknowledges and retransmits, and does puts and gets itself.
  bool reliable_qp() const { return qp_type == QpType::kRc || qp_type == QpType::kDc; }

  bool obeys(std::string_view setting_key) const;
  /// Every setting that it obeys, with its value.
  std::map<std::string, std::string> settings_in_force(const Settings& given) const;
};

template <class Type>
std::unique_ptr<Iface> make_iface(const IfaceConfig& config) {
  return std::make_unique<Type>(config);
}

}  // namespace uctool
