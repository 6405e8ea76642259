#include "transport/loops/stream.h"

namespace uctool {

PostLoop find_post_loop(const Connection& connection, LoopSelector native, const Op& op, Layout layout,
                        uint64_t size) {
  if (static_cast<size_t>(layout) >= kLayoutNames.size() || (op.transfer && !exists(*op.transfer, layout))) {
    throw Error(Fault::kMisuse, std::string(op.name) + " has no such layout");
  }
  const bool direct =
      op.transfer ? connection.direct(*op.transfer, layout, size) : connection.direct(op.atomic, size);
  const bool inlined = direct && !connection.caps().gpu_copies && native != nullptr;
  return (inlined ? native : select_connection_loop)(op, layout, size);
}

}  // namespace uctool
