#pragma once

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace uctool::mlx5 {

/// Decodes one CQE. It touches no device.
class Cqe {
 public:
  /// For a 128-byte CQE, `entry` is its second half.
  explicit Cqe(const mlx5_cqe64* entry) noexcept : entry_(entry) {}

  /// Whether the owner bit shows that the device has written the CQE in the given pass over the CQ.
  bool ready(bool odd_lap) const noexcept {
    const uint8_t op_own = *static_cast<const volatile uint8_t*>(&entry_->op_own);
    return (op_own & MLX5_CQE_OWNER_MASK) == (odd_lap ? 1 : 0) && op_own >> 4 != MLX5_CQE_INVALID;
  }

  bool failed() const noexcept { return opcode() == MLX5_CQE_REQ_ERR || opcode() == MLX5_CQE_RESP_ERR; }
  uint32_t qp_number() const noexcept { return be32toh(entry_->sop_drop_qpn) & 0xffffff; }
  /// The index of a send WQE's first basic block, or that of an SRQ WQE.
  uint16_t wqe_index() const noexcept { return be16toh(entry_->wqe_counter); }
  uint32_t length() const noexcept { return be32toh(entry_->byte_cnt); }

  /// The payload, if the device scattered it to the CQE in place of the posted buffer; else null.
  const std::byte* scattered() const noexcept {
    const auto* bytes = reinterpret_cast<const std::byte*>(entry_);
    if ((entry_->op_own & MLX5_INLINE_SCATTER_32) != 0) return bytes;
    return (entry_->op_own & MLX5_INLINE_SCATTER_64) != 0 ? bytes - 64 : nullptr;
  }

  uint8_t vendor_error() const noexcept { return error().vendor_err_synd; }

  ibv_wc_status status() const noexcept {
    switch (error().syndrome) {
      case MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR: return IBV_WC_LOC_LEN_ERR;
      case MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR: return IBV_WC_LOC_QP_OP_ERR;
      case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR: return IBV_WC_LOC_PROT_ERR;
      case MLX5_CQE_SYNDROME_WR_FLUSH_ERR: return IBV_WC_WR_FLUSH_ERR;
      case MLX5_CQE_SYNDROME_MW_BIND_ERR: return IBV_WC_MW_BIND_ERR;
      case MLX5_CQE_SYNDROME_BAD_RESP_ERR: return IBV_WC_BAD_RESP_ERR;
      case MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR: return IBV_WC_LOC_ACCESS_ERR;
      case MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR: return IBV_WC_REM_INV_REQ_ERR;
      case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR: return IBV_WC_REM_ACCESS_ERR;
      case MLX5_CQE_SYNDROME_REMOTE_OP_ERR: return IBV_WC_REM_OP_ERR;
      case MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR: return IBV_WC_RETRY_EXC_ERR;
      case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR: return IBV_WC_RNR_RETRY_EXC_ERR;
      case MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR: return IBV_WC_REM_ABORT_ERR;
      default: return IBV_WC_GENERAL_ERR;
    }
  }

 private:
  int opcode() const noexcept { return entry_->op_own >> 4; }
  mlx5_err_cqe error() const noexcept { return load<mlx5_err_cqe>(entry_); }

  const mlx5_cqe64* entry_;
};

}  // namespace uctool::mlx5
