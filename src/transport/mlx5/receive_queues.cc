#include "transport/mlx5/receive_queues.h"

#include "transport/mlx5/wqe.h"

namespace uctool::mlx5 {

CompletionQueue::CompletionQueue(ibv_cq* cq)
    : CompletionQueue(memory_of(cq, &mlx5dv_obj::cq, MLX5DV_OBJ_CQ)) {}

CompletionQueue::CompletionQueue(const mlx5dv_cq& memory)
    : entries_(static_cast<std::byte*>(memory.buf) + memory.cqe_size - sizeof(mlx5_cqe64)),
      record_(memory.dbrec),
      count_(memory.cqe_cnt),
      stride_(memory.cqe_size) {}

void CompletionQueue::purge(uint32_t qp_number) noexcept {
  uint32_t end = index_;
  while (end - index_ != count_ && ready(end)) ++end;
  mmio::acquire_from_device();
  // The CQEs that stay move towards the newest. Each slot keeps its own owner bit.
  const size_t lead = stride_ - sizeof(mlx5_cqe64);
  uint32_t kept = end;
  for (uint32_t from = end; from-- != index_;) {
    if (Cqe(entry(from)).qp_number() == qp_number || --kept == from) continue;
    mlx5_cqe64* to = entry(kept);
    const int owner = to->op_own & MLX5_CQE_OWNER_MASK;
    std::memcpy(reinterpret_cast<std::byte*>(to) - lead, reinterpret_cast<std::byte*>(entry(from)) - lead,
                stride_);
    to->op_own = static_cast<uint8_t>((to->op_own & ~MLX5_CQE_OWNER_MASK) | owner);
  }
  index_ = kept;
  release();
}

SharedReceiveQueue::SharedReceiveQueue(ibv_srq* srq, size_t slots) {
  const mlx5dv_srq memory = memory_of(srq, &mlx5dv_obj::srq, MLX5DV_OBJ_SRQ);
  if (memory.head != 0 || memory.tail != slots - 1) {
    throw Error(Fault::kCannotStart, "libmlx5 laid the shared receive queue out in an unknown way",
                "use rc_verbs");
  }
  wqes_ = static_cast<std::byte*>(memory.buf);
  record_ = memory.dbrec;
  stride_ = memory.stride;
  tail_ = posted_ = static_cast<uint16_t>(memory.tail);
}

void SharedReceiveQueue::set_buffer(size_t slot, Iov buffer) noexcept {
  // An SRQ WQE's next segment is as long as a send WQE's control segment, and the data segments are alike.
  WqeWriter writer(wqe(slot));
  writer.data({&buffer, 1});
  const mlx5_wqe_data_seg end{0, htobe32(MLX5_INVALID_LKEY), 0};
  if (writer.length() < stride_) writer.raw(&end, sizeof end);
}

}  // namespace uctool::mlx5
