#include "transport/loops/post_loop.h"
#include "transport/verbs/ud/ud_endpoint.h"
#include "transport/verbs/ud/ud_verbs.h"

namespace uctool {

PostLoop select_ud_verbs_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<ud::UdEndpoint>(op, layout, size);
}

}  // namespace uctool
