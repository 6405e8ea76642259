#include "transport/mlx5/firmware.h"

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "base/bytes.h"
#include "transport/core/caps.h"

namespace uctool::mlx5 {

std::optional<uint16_t> claimed_atomics(ibv_context* context, bool dynamic) {
  // QUERY_HCA_CAP for the current atomic capabilities. The offsets are those of the kernel's mlx5_ifc.h.
  constexpr size_t kCapabilities = 16;
  std::array<std::byte, 16> in{};
  std::array<std::byte, kCapabilities + 4096> out{};
  store(&in[0], htobe16(0x100));
  store(&in[6], htobe16(3 << 1 | 1));
  if (mlx5dv_devx_general_cmd(context, in.data(), in.size(), out.data(), out.size()) != 0)
    return std::nullopt;
  const auto field = [&](size_t bit) -> unsigned {
    return be16toh(load<uint16_t>(&out[kCapabilities + bit / 8]));
  };
  const unsigned operations = field(0x90);
  const unsigned sizes = field(dynamic ? 0xd0 : 0xb0);

  constexpr unsigned kMaskedCompareSwap = 4;
  constexpr unsigned kMaskedFetchAdd = 8;
  uint16_t claimed = 0;
  for (const AtomicOp op : kAtomicOps) {
    const unsigned needed =
        op == AtomicOp::kAdd || op == AtomicOp::kXor ? kMaskedFetchAdd : kMaskedCompareSwap;
    for (const unsigned bytes : {4U, 8U}) {
      if ((operations & needed) != 0 && (sizes & bytes) != 0) claimed |= Caps::atomic_bit(op, bytes);
    }
  }
  return claimed;
}

}  // namespace uctool::mlx5
