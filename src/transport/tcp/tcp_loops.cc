#include "transport/loops/post_loop.h"
#include "transport/tcp/tcp.h"
#include "transport/tcp/tcp_endpoint.h"

namespace uctool {

PostLoop select_tcp_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<tcp::TcpEndpoint>(op, layout, size);
}

}  // namespace uctool
