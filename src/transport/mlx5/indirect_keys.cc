#include "transport/mlx5/indirect_keys.h"

#include <fmt/core.h>
#include <infiniband/mlx5dv.h>

#include <chrono>
#include <thread>

#include "transport/verbs/device/work_queues.h"
#include "transport/verbs/rc/rc_states.h"

namespace uctool::mlx5 {
namespace {

/// A KLM entry's length has 31 bits, and kMaxEntries of them fit in a UMR WQE on every device.
constexpr size_t kEntryBytes = size_t{1} << 30;
constexpr uint32_t kMaxEntries = 16;
constexpr const char* kRemedy = "use --set ib.indirect_atomic=n";

}  // namespace

IndirectKeys::IndirectKeys(const ReliableIface& iface)
    : device_(iface.device()), cq_(create_completion_queue(device_, 1)) {
  ibv_qp_init_attr_ex attributes = rc_attributes(iface, kMaxEntries * sizeof(mlx5_wqe_umr_klm_seg), 1);
  attributes.send_cq = attributes.recv_cq = cq_.get();
  attributes.srq = nullptr;
  attributes.cap.max_send_wr = 1;
  attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  mlx5dv_qp_init_attr direct{};
  direct.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS;
  direct.send_ops_flags = MLX5DV_QP_EX_WITH_MR_LIST;
  qp_ = own(mlx5dv_create_qp(device_.context(), &attributes, &direct), "mlx5dv_create_qp for indirect keys");
  ReliableAddress self{};
  self.port = device_.address();
  self.qp_number = qp_->qp_num;
  self.max_reads = 1;
  connect_rc(iface, qp_.get(), self, self);
}

MemHandle IndirectKeys::make(Iov range) {
  if (range.length > kMaxEntries * kEntryBytes) {
    throw unsupported(fmt::format("an indirect key covers at most {} GiB", kMaxEntries), kRemedy);
  }
  std::vector<ibv_sge> entries;
  for (size_t at = 0; at < range.length; at += kEntryBytes) {
    entries.push_back(to_sge({range.data + at, std::min(kEntryBytes, range.length - at), range.lkey}));
  }
  mlx5dv_mkey_init_attr attributes{device_.pd(), MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, kMaxEntries};
  mlx5dv_mkey* made = mlx5dv_create_mkey(&attributes);
  if (made == nullptr) {
    if (errno == ENOMEM) throw call_failed("mlx5dv_create_mkey").because(Cause::kVerbsCall);
    throw unsupported(fmt::format("ib.indirect_atomic=y needs DEVX, but on {} {}", device_.path().device,
                                  call_failed("mlx5dv_create_mkey").what()),
                      kRemedy);
  }
  const std::shared_ptr<mlx5dv_mkey> key(made, mlx5dv_destroy_mkey);

  ibv_qp_ex* qp = ibv_qp_to_qp_ex(qp_.get());
  ibv_wr_start(qp);
  qp->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
  mlx5dv_wr_mr_list(mlx5dv_qp_ex_from_ibv_qp_ex(qp), made, IBV_ACCESS_LOCAL_WRITE | device_.remote_rights(),
                    static_cast<uint16_t>(entries.size()), entries.data());
  check_verbs(ibv_wr_complete(qp), "mlx5dv_wr_mr_list");
  await_completion();
  return {0, key->rkey, key};
}

void IndirectKeys::await_completion() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  ibv_wc entry{};
  entry.status = IBV_WC_RESP_TIMEOUT_ERR;
  while (ibv_poll_cq(cq_.get(), 1, &entry) == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  if (entry.status == IBV_WC_SUCCESS) return;
  move_to_error(qp_.get());  // So that a late CQE is not taken for the next key's.
  throw Error(Fault::kCannotStart,
              "filling an indirect key failed: " + describe(entry.status, entry.vendor_err), kRemedy);
}

}  // namespace uctool::mlx5
