// Objects made by firmware command: the queues that UCX makes, and indirect keys.
#include <infiniband/verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "driver/commands.h"
#include "driver/descriptors.h"
#include "driver/firmware.h"

namespace model {
namespace {

namespace fw = firmware;

// Memory that the program has registered to hold rings and doorbell records.
struct QueueMemory final : Object {
  Bytes bytes;
};

template <class T>
T* locate(const Context& context, ConstBytes command, Field memory, Field offset, size_t size) {
  const Bytes bytes = context.get<QueueMemory>(memory.get(command))->bytes;
  const auto start = offset.get<uint64_t>(command);
  require(start <= bytes.size() && size <= bytes.size() - start, "a ring or record is outside its memory");
  return reinterpret_cast<T*>(bytes.data() + start);
}

// From the top, the three bits allow reads, writes and atomics.
uint32_t access_from(uint32_t bits) {
  uint32_t access = 0;
  if ((bits & 4) != 0) access |= IBV_ACCESS_REMOTE_READ;
  if ((bits & 2) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
  if ((bits & 1) != 0) access |= IBV_ACCESS_REMOTE_ATOMIC;
  return access;
}

// The low digit of a scatter-to-CQE setting counts 32 bytes.
uint32_t scatter_size(uint32_t setting, const CompletionQueue& cq) {
  return std::min((setting & 0xf) * 32, cq.max_inline_data());
}

std::shared_ptr<Object> make_cq(Context& context, ConstBytes command) {
  CompletionQueue::Layout layout{};
  layout.entries = 1U << fw::cq::kLogSize.get(command);
  layout.entry_size = fw::cq::kEntrySize.get(command) == 0 ? 64 : 128;
  layout.ignore_overrun = fw::cq::kIgnoreOverrun.get<bool>(command);
  layout.ring = locate<uint8_t>(context, command, fw::cq::kRingMemory, fw::cq::kRingOffset,
                                size_t{layout.entries} * layout.entry_size);
  layout.record = locate<uint32_t>(context, command, fw::cq::kRecordMemory, fw::cq::kRecordOffset, 8);
  return std::make_shared<CompletionQueue>(layout, EventSource(), context.device.notifying_cqs);
}

std::shared_ptr<Object> make_shared_receive_queue(const Context& context, ConstBytes command) {
  const uint32_t type = fw::rmp::kType.get(command);
  require(type == fw::rmp::kList || type == fw::rmp::kCyclic, "striding queues are not modelled", EOPNOTSUPP);
  ReceiveQueue::Layout layout{};
  layout.shape =
      type == fw::rmp::kList ? ReceiveQueue::Shape::kSharedList : ReceiveQueue::Shape::kSharedCyclic;
  layout.entries = 1U << fw::rmp::kLogSize.get(command);
  layout.stride = 1U << fw::rmp::kLogStride.get(command);
  require(layout.stride >= 2 * kSegmentSize, "the stride is too small");
  layout.ring = locate<uint8_t>(context, command, fw::rmp::kRingMemory, fw::rmp::kRingOffset,
                                size_t{layout.entries} * layout.stride);
  layout.record = locate<uint32_t>(context, command, fw::rmp::kRecordMemory, fw::rmp::kRecordOffset, 4);
  return std::make_shared<ReceiveQueue>(layout, context.get<ProtectionDomain>(fw::rmp::kPd.get(command)));
}

std::shared_ptr<Object> make_qp(Context& context, ConstBytes command) {
  const uint32_t service = fw::qp::kServiceType.get(command);
  require((service == fw::qp::kServiceRc || service == fw::qp::kServiceDci) &&
              fw::qp::kLogRqSize.get(command) == 0,
          "only RC and DCI without a receive queue of their own are modelled in DEVX", EOPNOTSUPP);
  QueuePairShape shape;
  shape.transport = service == fw::qp::kServiceRc ? Transport::kRc : Transport::kDcInitiator;
  shape.pd = context.get<ProtectionDomain>(fw::qp::kPd.get(command));
  shape.send_cq = context.get<CompletionQueue>(fw::qp::kSendCq.get(command));
  shape.receive_cq = context.get<CompletionQueue>(fw::qp::kReceiveCq.get(command));
  if (fw::qp::kRqType.get(command) == fw::qp::kRqShared) {
    shape.receives = context.get<ReceiveQueue>(fw::qp::kSrq.get(command));
  }
  if (!fw::qp::kNoSq.get<bool>(command)) {
    const uint32_t blocks = 1U << fw::qp::kLogSqSize.get(command);
    shape.ring = SendRing(
        locate<uint8_t>(context, command, fw::qp::kRingMemory, fw::qp::kRingOffset,
                        size_t{blocks} * kBlockSize),
        locate<uint32_t>(context, command, fw::qp::kRecordMemory, fw::qp::kRecordOffset, 8) + 1, blocks);
    shape.doorbell = context.get<DoorbellPage>(fw::qp::kUarPage.get(command));
  }
  shape.user_index = fw::qp::kUserIndex.get(command);
  shape.reply_in_cqe = scatter_size(fw::qp::kScatterRequester.get(command), *shape.send_cq);
  shape.receive_in_cqe = scatter_size(fw::qp::kScatterResponder.get(command), *shape.receive_cq);
  return std::make_shared<QueuePair>(context.device, std::move(shape));
}

std::shared_ptr<Object> make_dc_target(Context& context, ConstBytes command) {
  QueuePairShape shape;
  shape.transport = Transport::kDcTarget;
  shape.pd = context.get<ProtectionDomain>(fw::dct::kPd.get(command));
  shape.send_cq = shape.receive_cq = context.get<CompletionQueue>(fw::dct::kCq.get(command));
  shape.receives = context.get<ReceiveQueue>(fw::dct::kSrq.get(command));
  shape.user_index = fw::dct::kUserIndex.get(command);
  shape.receive_in_cqe = scatter_size(fw::dct::kScatterResponder.get(command), *shape.receive_cq);
  shape.dc_key = fw::dct::kAccessKey.get<uint64_t>(command);
  auto target = std::make_shared<QueuePair>(context.device, std::move(shape));
  target->attributes.access = access_from(fw::dct::kRemoteAccess.get(command));
  target->attributes.rnr_timer = fw::dct::kMinRnrNak.get<uint8_t>(command);
  target->move_to(State::kReadyToReceive);
  return target;
}

// A KSM key comes whole in its command, as entries of one size.
void fill_ksm_key(MemoryKey& key, ConstBytes command) {
  const uint32_t count = fw::mkey::kEntryCount.get(command);
  const uint32_t log_size = fw::mkey::kLogEntrySize.get(command);
  require(count <= key.max_entries && command.size() >= fw::mkey::kEntriesAt + count * kSegmentSize,
          "the list of a KSM key is cut short");
  for (size_t i = 0; i < count; ++i) {
    key.entries.push_back(decode_segment(command.subspan(fw::mkey::kEntriesAt + i * kSegmentSize)));
    key.entries.back().length = 1U << log_size;
  }
  key.start = fw::mkey::kStart.get<uint64_t>(command);
  key.length = fw::mkey::kLength.get<uint64_t>(command);
  key.access = access_from(fw::mkey::kRemoteRead.get(command) << 2 |
                           fw::mkey::kRemoteWrite.get(command) << 1 | fw::mkey::kAtomics.get(command));
  if (fw::mkey::kLocalWrite.get<bool>(command)) key.access |= IBV_ACCESS_LOCAL_WRITE;
}

std::shared_ptr<Object> make_indirect_key(Context& context, ConstBytes command) {
  auto key = std::make_shared<MemoryKey>(context.device.keys,
                                         context.get<ProtectionDomain>(fw::mkey::kPd.get(command)));
  key->value |= fw::mkey::kTag.get(command);
  key->free = fw::mkey::kFree.get<bool>(command);
  require(fw::mkey::kAccessMode.get(command) == (key->free ? fw::mkey::kModeKlm : fw::mkey::kModeKsm),
          "only KLM keys that UMR fills in, and KSM keys that come filled, are modelled", EOPNOTSUPP);
  key->max_entries = fw::mkey::kMaxEntries.get(command);
  require(key->max_entries != 0, "an indirect key needs entries");
  if (!key->free) fill_ksm_key(*key, command);
  return key;
}

void set_receiving_attributes(Attributes& attributes, ConstBytes command, Transport transport) {
  attributes.mtu = 128U << fw::qp::kMtu.get(command);
  if (transport != Transport::kRc) return;
  const ConstBytes gid(kGid);
  attributes.path = {
      .qpn = fw::qp::kRemoteQpn.get(command),
      .lid = fw::qp::kRemoteLid.get<uint16_t>(command),
      .global = fw::qp::kGrh.get<bool>(command),
      .gid_matches = fw::qp::kGidPrefix.get<uint64_t>(command) == load_big_endian(gid.first(8)) &&
                     fw::qp::kGidInterface.get<uint64_t>(command) == load_big_endian(gid.last(8))};
  require(attributes.path.global || !settings().grh_required, "the port requires a GRH");
  attributes.access = access_from(fw::qp::kRemoteAccess.get(command));
  attributes.rnr_timer = fw::qp::kMinRnrNak.get<uint8_t>(command);
  attributes.receive_psn = fw::qp::kReceivePsn.get(command);
}

void set_sending_attributes(Attributes& attributes, ConstBytes command) {
  attributes.timeout = fw::qp::kAckTimeout.get<uint8_t>(command);
  attributes.retry_count = fw::qp::kRetryCount.get<uint8_t>(command);
  attributes.rnr_retry = fw::qp::kRnrRetry.get<uint8_t>(command);
  attributes.send_psn = fw::qp::kSendPsn.get(command);
}

}  // namespace

void devx_register_memory(Context& context, const Call& call) {
  const uint64_t address = call.value(MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
  const uint64_t length = call.value(MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
  require(fault_in(address, length, false), "the pages cannot be pinned", EFAULT);
  const auto memory = std::make_shared<QueueMemory>();
  memory->bytes = {reinterpret_cast<uint8_t*>(address), length};
  const uint32_t handle = context.add(memory);
  call.set_value(MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, handle);
  call.put(MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, handle);
}

void devx_deregister_memory(Context& context, const Call& call) {
  context.remove<QueueMemory>(call.value(MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE));
}

void devx_create(Context& context, const Call& call) {
  const ConstBytes command = call.input(MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);
  const Bytes answer = call.output(MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT);
  std::shared_ptr<Object> object;
  switch (fw::kOpcode.get(command)) {
    case fw::kCreateCq: object = make_cq(context, command); break;
    case fw::kCreateRmp: object = make_shared_receive_queue(context, command); break;
    case fw::kCreateQp: object = make_qp(context, command); break;
    case fw::kCreateDct: object = make_dc_target(context, command); break;
    case fw::kCreateMkey: object = make_indirect_key(context, command); break;
    default: fw::reject(command, answer, "not modelled");
  }
  uint32_t number = context.add(object);
  call.set_value(MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, number);
  if (const auto* qp = dynamic_cast<const QueuePair*>(object.get())) number = qp->number;
  if (const auto* key = dynamic_cast<const MemoryKey*>(object.get())) number = key->value >> 8;
  fw::kObjectNumber.set(answer, number);
}

void devx_modify(Context& context, const Call& call) {
  const ConstBytes command = call.input(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
  const Bytes answer = call.output(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT);
  const auto qp = context.get<QueuePair>(call.value(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE));
  const auto expect = [&](State state) {
    if (qp->state() != state) fw::reject(command, answer, "the QP is in another state");
  };
  switch (fw::kOpcode.get(command)) {
    case fw::kResetToInit: expect(State::kReset); return qp->move_to(State::kInit);
    case fw::kInitToRtr:
      expect(State::kInit);
      set_receiving_attributes(qp->attributes, command, qp->transport);
      return qp->move_to(State::kReadyToReceive);
    case fw::kRtrToRts:
      expect(State::kReadyToReceive);
      set_sending_attributes(qp->attributes, command);
      return qp->move_to(State::kReadyToSend);
    case fw::kToError: return qp->fail();
    case fw::kToReset: return qp->move_to(State::kReset);
    default: fw::reject(command, answer, "not modelled");
  }
}

void devx_query_object(Context& context, const Call& call) {
  const ConstBytes command = call.input(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN);
  const Bytes answer = call.output(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT);
  if (settings().fail_queries) fw::reject(command, answer, "queries are made to fail");
  if (fw::kOpcode.get(command) != fw::kQueryQp) fw::reject(command, answer, "not modelled");
  const auto qp = context.get<QueuePair>(call.value(MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE));
  fw::qp::kState.set(answer, static_cast<uint8_t>(qp->state()));
  fw::qp::kRemoteQpn.set(answer, qp->attributes.path.qpn);
  fw::qp::kRemoteLid.set(answer, qp->attributes.path.lid);
}

void devx_destroy(Context& context, const Call& call) {
  const auto object = context.remove<Object>(call.value(MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE));
  if (auto* qp = dynamic_cast<QueuePair*>(object.get())) qp->last_wqe_events.close();
}

void devx_create_event_channel(Context& /*context*/, const Call& call) {
  const auto flags = load<uint32_t>(call.input(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS));
  require(flags == MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA, "event data is not modelled", EOPNOTSUPP);
  const auto channel = std::make_shared<EventPipe>(sizeof(mlx5_ib_uapi_devx_async_event_hdr));
  bind_descriptor(channel->program_fd(), channel);
  call.set_value(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, static_cast<uint64_t>(channel->program_fd()));
}

void devx_subscribe(Context& context, const Call& call) {
  constexpr uint16_t kCompletion = 0;
  constexpr uint16_t kLastWqeReached = 0x13;
  const auto fd = static_cast<int>(call.value(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE));
  const EventSource source(descriptor_as<EventPipe>(fd),
                           load<uint64_t>(call.input(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE)));
  const uint64_t handle = call.value(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
  switch (load<uint64_t>(call.input(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST))) {
    case kCompletion: return context.get<CompletionQueue>(handle)->connect_channel(source);
    case kLastWqeReached: context.get<QueuePair>(handle)->last_wqe_events = source; return;
    default: throw Refusal{EOPNOTSUPP, "only completion and last-WQE events are modelled, one at a time"};
  }
}

}  // namespace model
