#include "transport/loops/post_loop.h"
#include "transport/mlx5/dc_endpoint.h"
#include "transport/mlx5/dc_mlx5.h"

namespace uctool {

PostLoop select_dc_mlx5_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<mlx5::DcEndpoint>(op, layout, size);
}

}  // namespace uctool
