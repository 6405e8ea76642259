#include "transport/loops/post_loop.h"
#include "transport/mlx5/rc_mlx5.h"

namespace uctool {

PostLoop select_rc_mlx5_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<RcMlx5Endpoint>(op, layout, size);
}

}  // namespace uctool
