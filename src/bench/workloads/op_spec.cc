#include "bench/workloads/op_spec.h"

#include <fmt/core.h>

#include "transport/registry.h"

namespace uctool {
namespace {

Error unfit_for_gpu(const std::string& what, std::string remedy) {
  Error error = unsupported(what, std::move(remedy));
  error.fault = Fault::kMisuse;
  return error;
}

/// With GPU memory at either end, zcopy is the one layout that serves in both directions.
OpSpec spec_on_gpu(const JobContext& context, const Op& op) {
  if (op.notifies_target()) {
    throw unfit_for_gpu(
        "active messages land in the transport's host buffers, so they cannot test GPU memory",
        "use put or get");
  }
  const Layout layout = context.job.layout.value_or(Layout::kZcopy);
  if (layout != Layout::kZcopy)
    require_cpu_access(context.session(), fmt::format("the {} layout", name(layout)), "use --layout zcopy");
  return {op, context.job.size, layout, /*pollable=*/false};
}

}  // namespace

void require_cpu_access(const Session& session, const std::string& what, std::string remedy) {
  const MemoryType memory = session.iface().config().memory;
  if (!memory.on_gpu()) return;
  throw unfit_for_gpu(fmt::format("{} needs memory that the CPU can touch at the sending end, and {} is not",
                                  what, memory.name()),
                      std::move(remedy));
}

OpSpec OpSpec::of(const JobContext& context) {
  const Job& job = context.job;
  const Op& op = find_op(job.ops[0]);
  if (!op.transfer) return {op, job.width.value_or(8), Layout::kShort};
  if (context.session().iface().config().uses_gpu()) return spec_on_gpu(context, op);
  return {op, job.size,
          job.layout.value_or(context.peer.connections[0]->caps().best_layout(*op.transfer, job.size))};
}

Stream OpSpec::stream(const Session& session, Connection& connection) const {
  Stream stream;
  stream.connection = &connection;
  stream.post_loop = find_post_loop(
      connection, find_transport(session.iface().config().transport).select_loop, op, layout, size);
  stream.atomic = {op.atomic, static_cast<uint8_t>(size)};
  return stream;
}

OpCounts OpSpec::counts(const Connection& connection) const {
  if (!op.transfer)
    return {std::string(op.name), std::nullopt, size, connection.caps().native(op.atomic, size)};
  return {std::string(op.name), layout, size, connection.native(*op.transfer, layout, size)};
}

bool OpSpec::one_sided(const Connection& connection) const {
  const Caps& caps = connection.caps();
  if (!caps.one_sided || op.notifies_target()) return false;
  return op.transfer ? caps.native(*op.transfer, layout) : caps.native(AtomicOp::kCswap, 8);
}

}  // namespace uctool
