#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "transport/core/iface.h"
#include "transport/verbs/device/handles.h"

namespace uctool {

/// Where a port is on the fabric.
struct PortAddress {
  uint8_t gid[16];
  uint32_t lid;
  uint32_t mtu;
};

/// A device's limits and quirks, read once when it opens.
struct DeviceLimits : ibv_device_attr {
  ibv_odp_caps odp;
  bool iwarp;

  bool atomics() const { return atomic_cap != IBV_ATOMIC_NONE; }
};

/// An open port with its protection domain.
class Device {
 public:
  using Opener = std::function<ibv_context*(ibv_device*)>;

  Device(PathEnd path, const Opener& open);

  ibv_context* context() const noexcept { return context_.get(); }
  ibv_pd* pd() const noexcept { return pd_.get(); }
  const DeviceLimits& limits() const noexcept { return limits_; }
  const ibv_port_attr& port() const noexcept { return port_; }
  const PathEnd& path() const noexcept { return path_; }
  const PortAddress& address() const noexcept { return address_; }

  ibv_ah_attr route_to(const PortAddress& peer) const;
  Handle<ibv_ah> address_handle(const PortAddress& peer) const;
  /// Throws a Fault::kCannotStart that names the limit if `wanted` is past it.
  void require(uint64_t wanted, int limit, std::string_view what) const;
  /// One ibv_reg_mr, whatever the settings say. Any thread may call it.
  Handle<ibv_mr> register_memory(Iov range, Access access, bool on_demand = false) const;
  Handle<ibv_mr> register_memory(const Buffer& buffer, Access access) const {
    return register_memory({buffer.data(), buffer.size()}, access);
  }
  /// The ibv_access_flags that let peers do all that this device can.
  unsigned remote_rights() const;
  /// The ibv_access_flags of an MR.
  unsigned access_flags(Access access) const;

  /// Takes the waiting asynchronous events, and describes the first that ends a run.
  std::optional<Error> take_fatal_event() const;

 private:
  PathEnd path_;
  Handle<ibv_context> context_;
  Handle<ibv_pd> pd_;
  DeviceLimits limits_;
  ibv_port_attr port_{};
  PortAddress address_{};
};

class Registrar;

/// An interface on an RDMA device.
class DeviceIface : public Iface {
 public:
  ~DeviceIface() override;

  const Device& device() const noexcept { return device_; }
  void check_health() noexcept override;
  Counters counters() const override;

 protected:
  DeviceIface(const IfaceConfig& config, const Device::Opener& open);

  /// Fails every endpoint, reporting that received `kind` `number`, of `length` bytes, has this damaged
  /// `header`.
  [[gnu::cold]] void on_damaged(std::string_view kind, uint64_t number, size_t length,
                                std::span<const std::byte> header) noexcept;

 private:
  MemHandle register_range(const Buffer& buffer, Iov range, Access access) override;

  Device device_;
  std::unique_ptr<Registrar> registrar_;
};

/// What a failed work completion means for an endpoint.
Status status_of(ibv_wc_status status) noexcept;
Cause cause_of(ibv_wc_status status) noexcept;
/// "transport retry counter exceeded (completion status 12, vendor error 0x81)"
std::string describe(ibv_wc_status status, uint32_t vendor_error);

}  // namespace uctool
