#include "transport/loops/post_loop.h"
#include "transport/verbs/rc/rc_verbs.h"

namespace uctool {

PostLoop select_rc_verbs_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<RcVerbsEndpoint>(op, layout, size);
}

}  // namespace uctool
