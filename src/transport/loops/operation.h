#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "transport/core/operation.h"

namespace uctool {

/// A kind of operation as users name it: "put", "am", "fadd".
struct Op {
  std::string_view name;
  std::optional<Transfer> transfer;  ///< Empty for an atomic.
  AtomicOp atomic = AtomicOp::kAdd;
  bool fetches = false;

  bool is(Transfer kind) const { return transfer == kind; }
};

std::span<const Op> all_ops();
/// Throws a Fault::kMisuse for an unknown name.
const Op& find_op(std::string_view name);

/// "put operation 12", with " on queue pair 3" where there are several.
std::string name_operation(std::string_view op, uint64_t number, size_t qp, size_t qps);

}  // namespace uctool
