#include "transport/loops/post_loop.h"
#include "transport/loops/stream.h"
#include "transport/protocol/connection.h"

namespace uctool {

PostLoop select_connection_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<Connection>(op, layout, size);
}

}  // namespace uctool
