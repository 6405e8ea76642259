// The WQE and CQE codecs, on queues in plain memory. Layouts are read back through mlx5dv.h's own structs.
#include <gmock/gmock.h>

#include "transport/mlx5/dc_endpoint.h"

namespace uctool::mlx5 {
namespace {

using Words = std::vector<uint32_t>;
constexpr uint32_t kQp = 0x123456;
constexpr RemoteAddress kTarget{0x1122334455667788, 0x99aabbcc};

template <class Route>
struct Ring {
  /// The big-endian words of the WQE at a block, as long as it says it is.
  Words wqe(size_t block) const {
    Words words(4 * (be32toh(load<mlx5_wqe_ctrl_seg>(&blocks[block * kBlock]).qpn_ds) & 0x3f));
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] = be32toh(load<uint32_t>(&blocks[(block * kBlock + 4 * i) % blocks.size()]));
    }
    return words;
  }

  alignas(512) std::array<std::byte, 512> registers{};
  std::array<std::byte, 8 * kBlock> blocks{};
  __be32 record = 0;
  Doorbell doorbell{registers.data(), 256, 256};
  SendQueue<Route> queue{{blocks.data(), 8, &record, &doorbell, kQp}};
};

Words after_address(const Words& wqe) { return {wqe.begin() + 8, wqe.end()}; }

TEST(Wqe, ALoneInlineWriteIsTheSameHeldOrNot) {
  Ring<Connected> ring;
  const uint64_t word = htobe64(0x0102030405060708);
  ring.queue.hold(ring.queue.write_inline(source_iov(&word, 8), kTarget));
  ring.queue.ring_doorbell_for_held(/*lone=*/true);
  ring.queue.fence();
  const auto second = ring.queue.write_inline(source_iov(&word, 8), kTarget);
  ring.queue.signal(second, 7);
  ring.queue.ring(second);
  Words expected = {
      MLX5_OPCODE_RDMA_WRITE, kQp << 8 | 3, 0,          0, 0x11223344, 0x55667788, 0x99aabbcc, 0,
      MLX5_INLINE_SEG | 8U,   0x01020304,   0x05060708, 0};
  EXPECT_EQ(ring.wqe(0), expected);
  expected[0] |= 1 << 8;
  expected[2] = MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_CQ_UPDATE;
  EXPECT_EQ(ring.wqe(1), expected);
  EXPECT_EQ(ring.queue.number_at(1), 7U);
  EXPECT_EQ(be32toh(ring.record), 2U);
  // BlueFlame copies go to the two halves in turn.
  EXPECT_EQ(std::memcmp(&ring.registers[0], &ring.blocks[0], kBlock), 0);
  EXPECT_EQ(std::memcmp(&ring.registers[256], &ring.blocks[kBlock], kBlock), 0);
}

TEST(Wqe, AtomicsHaveTheirOpcodesAndOperands) {
  using enum AtomicOp;
  constexpr uint32_t kAll = UINT32_MAX;
  const std::tuple<AtomicOp, uint8_t, uint32_t, Words> cases[] = {
      {kAdd, 8, 0x00000012, {1, 2, 3, 4}},
      {kCswap, 8, 0x00000011, {1, 2, 3, 4}},
      {kAdd, 4, 0x08000015, {2, 0, 0, 0}},
      {kXor, 4, 0x08000015, {2, kAll, 0, 0}},
      {kXor, 8, 0x09000015, {1, 2, kAll, kAll}},
      {kAnd, 4, 0x08000014, {2, 0, ~2U, 0}},
      {kOr, 8, 0x09000014, {1, 2, 0, 0, 1, 2, 0, 0}},
      {kSwap, 8, 0x09000014, {1, 2, 0, 0, kAll, kAll, 0, 0}},
      {kCswap, 4, 0x08000014, {2, 4, kAll, kAll}}};
  for (auto [op, bytes, opcode, words] : cases) {
    Ring<Connected> ring;
    ring.queue.atomic({op, bytes, 0x100000002, 0x300000004}, {nullptr, bytes, 9}, kTarget);
    words.insert(words.end(), {bytes, 9, 0, 0});
    EXPECT_EQ(ring.wqe(0)[0], opcode);
    EXPECT_EQ(after_address(ring.wqe(0)), words);
  }
}

TEST(Wqe, WrapsTheRingAndSkipsEmptyEntries) {
  Ring<Dynamic> ring;
  ring.queue.route.vector.dqp_dct = htobe32(0x80000077);
  std::string got = "......";
  auto* bytes = reinterpret_cast<std::byte*>(got.data());
  const std::array<Iov, 4> iov = {{{bytes + 4, 2, 1}, {bytes, 0, 2}, {bytes, 1, 3}, {bytes + 2, 1, 4}}};
  ring.queue.send({});  // One block, so that the fourth read starts in the last.
  for (int i = 0; i < 4; ++i) ring.queue.read(iov, kTarget);
  Words first = ring.wqe(1);
  ASSERT_EQ(first.size(), 4U * (1 + 3 + 1 + 3));
  EXPECT_EQ(first[4 + offsetof(mlx5_wqe_av, dqp_dct) / 4], 0x80000077);
  first[0] = 7 << 8 | MLX5_OPCODE_RDMA_READ;
  EXPECT_EQ(ring.wqe(7), first);
  ring.queue.place_reply(7, reinterpret_cast<const std::byte*>("abcd"));
  EXPECT_EQ(got, "c.d.ab");
}

TEST(Wqe, BlueFlameCopiesAWrappedOneWholeWithItsSignal) {
  Ring<Dynamic> ring;
  for (int i = 0; i < 7; ++i) ring.queue.send({});
  const auto wrapped = ring.queue.write({}, kTarget);
  ring.queue.signal(wrapped, 1);
  ring.queue.ring(wrapped);
  EXPECT_EQ(ring.wqe(7)[2], MLX5_WQE_CTRL_CQ_UPDATE);
  EXPECT_EQ(std::memcmp(&ring.registers[0], &ring.blocks[7 * kBlock], kBlock), 0);
  EXPECT_EQ(be64toh(load<uint64_t>(&ring.registers[kBlock])), kTarget.address);
}

TEST(Wqe, SeveralShareAPlainDoorbell) {
  Ring<Connected> ring;
  for (int i = 0; i < 3; ++i) ring.queue.hold(ring.queue.write({}, kTarget));
  EXPECT_EQ(ring.record, 0U);
  ring.queue.ring_doorbell_for_held(/*lone=*/false);
  EXPECT_EQ(be32toh(ring.record), 3U);
  EXPECT_EQ(load<uint64_t>(&ring.registers[0]), load<uint64_t>(&ring.blocks[2 * kBlock]));
  EXPECT_EQ(load<uint64_t>(&ring.registers[16]), 0U);
}

/// Four entries of 128 bytes, as the device writes them.
struct Completions {
  Completions() {
    for (mlx5_cqe64& half : halves) half.op_own = MLX5_CQE_INVALID << 4;
  }

  mlx5_cqe64& push(uint32_t qp_number, int opcode = MLX5_CQE_REQ, int flags = 0) {
    mlx5_cqe64& entry = halves[written % 4 * 2 + 1];
    entry.sop_drop_qpn = htobe32(MLX5_OPCODE_SEND << 24 | qp_number);
    entry.wqe_counter = htobe16(written);
    entry.op_own = static_cast<uint8_t>(opcode << 4 | flags | (written++ / 4 & 1));
    return entry;
  }

  std::array<mlx5_cqe64, 8> halves{};
  __be32 record = 0;
  uint16_t written = 0;
  CompletionQueue queue{mlx5dv_cq{halves.data(), &record, 4, 128, nullptr, 0, 0}};
};

TEST(Cqe, TheOwnerBitTellsEachLap) {
  Completions cq;
  for (uint16_t i = 0; i < 13; ++i) {
    EXPECT_FALSE(cq.queue.next());
    cq.push(kQp);
    const Cqe cqe = cq.queue.next().value();
    EXPECT_EQ(std::tuple(cqe.qp_number(), cqe.wqe_index(), cqe.failed()), std::tuple(kQp, i, false));
  }
  cq.queue.release();
  EXPECT_EQ(be32toh(cq.record), 13U);
}

TEST(Cqe, GivesErrorsAndInlineData) {
  Completions cq;
  reinterpret_cast<mlx5_err_cqe&>(cq.push(kQp, MLX5_CQE_REQ_ERR)).syndrome = 0x13;
  const Cqe error = cq.queue.next().value();
  EXPECT_TRUE(error.failed() && error.scattered() == nullptr);
  EXPECT_EQ(error.status(), IBV_WC_REM_ACCESS_ERR);
  cq.push(kQp, MLX5_CQE_REQ, MLX5_INLINE_SCATTER_32);
  EXPECT_EQ(cq.queue.next()->scattered(), static_cast<void*>(&cq.halves[3]));
  cq.push(kQp, MLX5_CQE_REQ, MLX5_INLINE_SCATTER_64);
  EXPECT_EQ(cq.queue.next()->scattered(), static_cast<void*>(&cq.halves[4]));
}

TEST(Cqe, PurgeKeepsTheOthersInOrderAcrossTheWrap) {
  Completions cq;
  for (int i = 0; i < 2; ++i) {
    cq.push(1);
    ASSERT_TRUE(cq.queue.next());
  }
  for (const uint32_t qp_number : {1U, 1U, 2U, 2U}) cq.push(qp_number);
  cq.queue.purge(2);
  EXPECT_EQ(be32toh(cq.record), 4U);
  EXPECT_EQ(cq.queue.next().value().wqe_index(), 2);
  EXPECT_EQ(cq.queue.next().value().wqe_index(), 3);
  EXPECT_FALSE(cq.queue.next());
}

}  // namespace
}  // namespace uctool::mlx5
