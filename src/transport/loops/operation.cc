#include "transport/loops/operation.h"

#include <fmt/core.h>

#include "base/error.h"

namespace uctool {
namespace {

constexpr Op kOps[] = {
    {"put", Transfer::kPut, Op::kWritesTarget},
    {"get", Transfer::kGet, Op::kHasReply},
    {"am", Transfer::kAm, Op::kNotifiesTarget},
    {"add", {}, Op::kWritesTarget, AtomicOp::kAdd},
    {"and", {}, Op::kWritesTarget, AtomicOp::kAnd},
    {"or", {}, Op::kWritesTarget, AtomicOp::kOr},
    {"xor", {}, Op::kWritesTarget, AtomicOp::kXor},
    {"fadd", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kAdd},
    {"fand", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kAnd},
    {"for", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kOr},
    {"fxor", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kXor},
    {"swap", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kSwap},
    {"cswap", {}, Op::kWritesTarget | Op::kHasReply, AtomicOp::kCswap},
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
