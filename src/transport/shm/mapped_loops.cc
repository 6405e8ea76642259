#include "transport/loops/post_loop.h"
#include "transport/shm/mapped.h"

namespace uctool {

PostLoop select_mapped_loop(const Op& op, Layout layout, uint64_t size) {
  return loops::select<MappedEndpoint>(op, layout, size);
}

}  // namespace uctool
