// The firmware commands that name no object: the capability pages.
#include <rdma/mlx5_user_ioctl_cmds.h>

#include <bit>

#include "driver/commands.h"
#include "driver/firmware.h"

namespace model {
namespace {

namespace caps = firmware::caps;

void describe_device(Bytes page) {
  for (const Field& present : {caps::kPorts, caps::kCqeVersion, caps::kCompactAv, caps::kDct, caps::kAtomic,
                               caps::kBlueFlame, caps::kKsm}) {
    present.set(page, 1);
  }
  for (const Field& reads : {caps::kLogMaxDcReads, caps::kLogMaxQpReads, caps::kLogMaxServedReads}) {
    reads.set(page, kLogMaxReads);
  }
  caps::kLogMaxSrqSize.set(page, kLogMaxQueue);
  caps::kLogMaxQpSize.set(page, kLogMaxQueue);
  caps::kLogMaxCqSize.set(page, kLogMaxCq);
  caps::kLogMaxQp.set(page, kLogMaxQps);
  caps::kLogMaxRmp.set(page, kLogMaxQps);
  caps::kLogMaxMessage.set(page, std::bit_width(settings().max_message) - 1);
  caps::kLogBlueFlameSize.set(page, std::countr_zero(kBlueFlameRegisterSize));
  caps::kPaging.set(page, settings().odp);
}

void describe_paging(Bytes page) {
  // From the top: send, receive, write, read, atomic, SRQ receive.
  constexpr uint32_t kEverything = 0b111111;
  constexpr uint32_t kMessages = 0b110001;
  if (!settings().odp) return;
  caps::kRcPaging.set(page, kEverything);
  caps::kDcPaging.set(page, kEverything);
  caps::kUdPaging.set(page, kMessages);
}

void describe_atomics(Bytes page) {
  constexpr uint32_t kStandard = 0b0011;
  constexpr uint32_t kMasked = 0b1100;
  const bool masked = settings().masked_atomics;
  caps::kHostOrderReplies.set(page, 1);
  caps::kAtomicOperations.set(page, masked ? kStandard | kMasked : kStandard);
  caps::kAtomicSizesQp.set(page, masked ? 4 | 8 : 8);
  caps::kAtomicSizesDc.set(page, masked ? 4 | 8 : 8);
}

}  // namespace

void devx_query(Context& /*context*/, const Call& call) {
  const ConstBytes command = call.input(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
  const Bytes answer = call.output(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
  if (settings().fail_queries) firmware::reject(command, answer, "queries are made to fail");
  const uint32_t opcode = firmware::kOpcode.get(command);
  if (opcode == firmware::kQueryLag) return;  // All zeros: the port is in no bond.
  if (opcode != firmware::kQueryHcaCap) firmware::reject(command, answer, "not modelled");
  // The lowest bit chooses between the current and the greatest values, which are the same here.
  switch (firmware::kModifier.get(command) >> 1) {
    case caps::kGeneralPage: return describe_device(answer);
    case caps::kOdpPage: return describe_paging(answer);
    case caps::kAtomicPage: return describe_atomics(answer);
    default: firmware::reject(command, answer, "no such capability page");
  }
}

void devx_query_event_queue(Context& /*context*/, const Call& call) {
  require(load<uint32_t>(call.input(MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC)) == 0, "no such completion vector");
  call.put(MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, uint32_t{1});
}

}  // namespace model
