#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/shared_value.h"
#include "transport/core/config.h"

namespace uctool {

/// What all of a server's clients may have at once.
struct ServerLimits {
  static constexpr uint32_t kMostClients = 1024;

  static uint64_t half_of_memory();

  uint32_t clients = 256;
  uint64_t memory = half_of_memory();  ///< Bytes of buffers.
  uint32_t qps = 16384;
};

/// What each client of a server holds, in memory that their processes share.
class Quotas {
 public:
  explicit Quotas(const ServerLimits& limits);

  /// For the server: take a slot for a new client, if one is free, and free it once the client's process has
  /// ended.
  std::optional<size_t> take_slot();
  void free_slot(size_t slot);

  // For a client's process. Past a limit these throw a Fault::kCannotStart that names it.
  void charge_memory(size_t slot, uint64_t bytes);
  void refund_memory(size_t slot, uint64_t bytes) noexcept;
  void charge_qps(size_t slot, uint64_t count);
  /// Refunds all that was charged to the slot, which stays taken.
  void refund_all(size_t slot) noexcept;
  /// Charges the interface's QPs, and records its device. `run` is the same for the threads of one run.
  void open_iface(size_t slot, uint64_t run, const IfaceConfig& config);
  /// A count that has risen since the last call if another run has shared the slot's device meanwhile.
  uint64_t overlaps(size_t slot);

 private:
  struct ClientSlot {
    std::atomic<bool> taken;
    std::atomic<uint64_t> memory;
    std::atomic<uint64_t> qps;
    std::atomic<uint64_t> run;
    std::atomic<uint64_t> device;  ///< A hash of its name; 0 until the interface is open.
    std::atomic<uint64_t> overlaps;
  };
  using ClientSlots = std::array<ClientSlot, ServerLimits::kMostClients>;

  /// Adds to a slot's share, unless that takes the total past the limit.
  bool add(size_t slot, std::atomic<uint64_t> ClientSlot::*share, uint64_t amount, uint64_t limit);
  /// Counts an overlap for this slot and for each other run's on its device.
  void note_neighbours(size_t slot);

  ServerLimits limits_;
  Shared<ClientSlots> slots_;
};

/// A client's place on a server.
struct ClientContext {
  Quotas& quotas;
  size_t slot;
  std::string address;  ///< The client's, on the control connection.
  bool trusted;         ///< Whether it proved a key, and not merely --open.
};

}  // namespace uctool
