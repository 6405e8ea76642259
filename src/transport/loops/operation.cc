#include "transport/loops/operation.h"

#include <fmt/core.h>

#include "base/error.h"

namespace uctool {
namespace {

constexpr Op kOps[] = {
    {"put", Transfer::kPut},
    {"get", Transfer::kGet},
    {"am", Transfer::kAm},
    {"add", {}, AtomicOp::kAdd, false},
    {"and", {}, AtomicOp::kAnd, false},
    {"or", {}, AtomicOp::kOr, false},
    {"xor", {}, AtomicOp::kXor, false},
    {"fadd", {}, AtomicOp::kAdd, true},
    {"fand", {}, AtomicOp::kAnd, true},
    {"for", {}, AtomicOp::kOr, true},
    {"fxor", {}, AtomicOp::kXor, true},
    {"swap", {}, AtomicOp::kSwap, true},
    {"cswap", {}, AtomicOp::kCswap, true},
};

}  // namespace

std::span<const Op> all_ops() { return kOps; }

const Op& find_op(std::string_view name) {
  std::string known;
  for (const Op& op : kOps) {
    if (op.name == name) return op;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", op.name);
  }
  throw Error(Fault::kMisuse, fmt::format("there is no operation '{}'; choose from {}", name, known));
}

std::string name_operation(std::string_view op, uint64_t number, size_t qp, size_t qps) {
  return fmt::format("{} operation {}{}", op, number, qps > 1 ? fmt::format(" on queue pair {}", qp) : "");
}

}  // namespace uctool
