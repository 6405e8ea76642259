#include "bench/workloads/shape.h"

#include <fmt/core.h>

namespace uctool {
namespace {

Error unfit_for_gpu(const std::string& what, std::string remedy) {
  Error error = unsupported(what, std::move(remedy));
  error.fault = Fault::kMisuse;
  return error;
}

/// With GPU memory at either end, zcopy is the one layout that serves in both directions.
Shape shape_on_gpu(const Bench& bench, const Op& op) {
  if (op.is(Transfer::kAm)) {
    throw unfit_for_gpu(
        "active messages land in the transport's host buffers, so they cannot test GPU memory",
        "use put or get");
  }
  const Layout layout = bench.job.layout.value_or(Layout::kZcopy);
  if (layout != Layout::kZcopy)
    require_cpu_access(bench.session(), fmt::format("the {} layout", name(layout)), "use --layout zcopy");
  return {op, bench.job.size, layout, /*pollable=*/false};
}

}  // namespace

void require_cpu_access(const Session& session, const std::string& what, std::string remedy) {
  const MemoryType memory = session.iface().config().memory;
  if (!memory.on_gpu()) return;
  throw unfit_for_gpu(fmt::format("{} needs memory that the CPU can touch at the sending end, and {} is not",
                                  what, memory.name()),
                      std::move(remedy));
}

Shape Shape::of(const Bench& bench) {
  const Job& job = bench.job;
  const Op& op = find_op(job.ops[0]);
  if (!op.transfer) return {op, job.width.value_or(8), Layout::kShort};
  if (bench.session().iface().config().uses_gpu()) return shape_on_gpu(bench, op);
  return {op, job.size, job.layout.value_or(bench.peer.links[0]->caps().best_layout(*op.transfer, job.size))};
}

Stream Shape::stream(const Session& session, Link& link) const {
  Stream stream;
  stream.link = &link;
  stream.burst = find_burst(link, session.iface().config().transport, op, layout, size);
  stream.atomic = {op.atomic, static_cast<uint8_t>(size)};
  return stream;
}

Tally Shape::tally(const Link& link) const {
  if (!op.transfer) return {std::string(op.name), std::nullopt, size, link.caps().native(op.atomic, size)};
  return {std::string(op.name), layout, size, link.native(*op.transfer, layout, size)};
}

bool Shape::one_sided(const Link& link) const {
  const Caps& caps = link.caps();
  if (!caps.one_sided || op.is(Transfer::kAm)) return false;
  return op.transfer ? caps.native(*op.transfer, layout) : caps.native(AtomicOp::kCswap, 8);
}

}  // namespace uctool
