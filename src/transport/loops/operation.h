#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "transport/core/operation.h"

namespace uctool {

/// A kind of operation as users name it: "put", "am", "fadd". Workloads ask for its traits. Only the code
/// that posts it asks which transfer it is.
struct Op {
  enum Trait : uint8_t {
    kWritesTarget = 1,    ///< It changes memory at the target, under a key.
    kNotifiesTarget = 2,  ///< A handler runs at the target.
    kHasReply = 4,        ///< It brings back what the target's memory held.
  };

  std::string_view name;
  std::optional<Transfer> transfer;  ///< Empty for an atomic.
  unsigned traits = 0;
  AtomicOp atomic = AtomicOp::kAdd;

  bool is(Transfer kind) const { return transfer == kind; }
  bool writes_target() const { return (traits & kWritesTarget) != 0; }
  bool notifies_target() const { return (traits & kNotifiesTarget) != 0; }
  bool has_reply() const { return (traits & kHasReply) != 0; }
  bool needs_key() const { return writes_target() || has_reply(); }
  bool writes_bytes() const { return transfer && writes_target(); }
  bool reads_bytes() const { return transfer && has_reply(); }
  bool fetches() const { return !transfer && has_reply(); }
};

std::span<const Op> all_ops();
/// Throws a Fault::kMisuse for an unknown name.
const Op& find_op(std::string_view name);

/// "put operation 12", with " on queue pair 3" where there are several.
std::string name_operation(std::string_view op, uint64_t number, size_t qp, size_t qps);

}  // namespace uctool
