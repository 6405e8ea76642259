#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "transport/core/iface.h"

namespace uctool {

/// Finds out whether a device does what it says, by running operations on a scratch endpoint that is
/// connected to itself.
class LoopbackTrial {
 public:
  enum class Result : uint8_t {
    kRight,
    kWrong,    ///< It completed, with the wrong bytes.
    kRefused,  ///< It completed with an error.
    kSilent,   ///< No CQE came: the port does not loop back. All later trials return this at once.
  };

  explicit LoopbackTrial(Iface& iface) : iface_(iface), word_(iface, sizeof(uint64_t), Access::kReadWrite) {}

  Result atomic(AtomicOp op, uint8_t bytes);
  /// A zcopy put or get of several packets, or a bcopy message.
  Result transfer(Transfer transfer);
  bool silent() const noexcept { return silent_; }

 private:
  static constexpr size_t kBytes = 10'000;

  Endpoint& endpoint();
  /// Waits until the operation is visible to this CPU and `arrived` is set. Returns kRight if it completed.
  Result finish(Status posted, const Completion& done, const bool& arrived);
  void on_message(Endpoint& from, const Message& message) noexcept;

  Iface& iface_;
  Region word_;
  std::optional<Region> memory_;  ///< A source and a destination, once a transfer has been tried.
  std::unique_ptr<Endpoint> scratch_;
  bool arrived_ = false;
  bool silent_ = false;
};

}  // namespace uctool
