// Posting, with no device in the way.
#include <benchmark/benchmark.h>

#include "transport/loops/stream.h"
#include "transport/mlx5/wqe.h"
#include "transport/protocol/worker.h"
#include "transport/registry.h"

namespace uctool {
namespace {

/// The timed loop of the workloads, on `self`, in bursts of state.range(0) operations of 8 bytes.
void post(benchmark::State& state, const char* op_name) {
  constexpr uint32_t kSlots = 128;
  Worker worker(open_iface({"self", {}, {}}));
  Connection connection(worker);
  connection.endpoint().connect(connection.endpoint().address());
  worker.iface().set_handler(0, {[](void*, Endpoint&, const Message&) noexcept {}, nullptr});
  const Region local(worker.iface(), kSlots * 64, Access::kLocal);
  const Region target(worker.iface(), kSlots * 64, Access::kReadWrite);
  const RemoteKey key = worker.iface().unpack(target.pack());
  std::vector<AtomicSlot> atomics(kSlots);

  const Op& op = find_op(op_name);
  Stream stream;
  stream.connection = &connection;
  stream.key = &key;
  stream.local = local.iov(0, 8);
  stream.stride = 64;
  stream.slots = kSlots;
  stream.atomics = atomics.data();
  stream.post_loop = find_post_loop(connection, find_transport("self").select_loop, op,
                                    op.is(Transfer::kGet) ? Layout::kZcopy : Layout::kShort, 8);
  int64_t posted = 0;
  while (state.KeepRunning()) {
    posted += stream.post_loop(stream, static_cast<uint32_t>(state.range(0)));
    worker.progress();
  }
  state.SetItemsProcessed(posted);
}
BENCHMARK_CAPTURE(post, put, "put")->Arg(1)->Arg(128);
BENCHMARK_CAPTURE(post, get, "get")->Arg(1)->Arg(128);
BENCHMARK_CAPTURE(post, am, "am")->Arg(1)->Arg(128);
BENCHMARK_CAPTURE(post, fadd, "fadd")->Arg(1)->Arg(128);

/// `segments` writes what follows the remote address, and returns the opcode.
template <class Segments>
void encode(benchmark::State& state, Segments segments) {
  alignas(64) std::array<std::byte, mlx5::kMaxWqe> memory{};
  uint64_t number = 0;
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(++number);
    mlx5::WqeWriter wqe(memory.data());
    wqe.remote({number * 64, 0x1234});
    const mlx5::Opcode opcode = segments(wqe, number);
    wqe.finish(opcode, static_cast<uint16_t>(number), 0x42, 0);
    benchmark::DoNotOptimize(memory);
  }
}

void wqe_inline_write(benchmark::State& state) {
  encode(state, [](mlx5::WqeWriter& wqe, uint64_t number) {
    store(wqe.inline_data(sizeof number), number);
    return mlx5::Opcode{MLX5_OPCODE_RDMA_WRITE};
  });
}
BENCHMARK(wqe_inline_write);

void wqe_masked_atomic(benchmark::State& state) {
  std::byte reply{};
  encode(state, [&](mlx5::WqeWriter& wqe, uint64_t number) {
    const mlx5::Opcode opcode = wqe.atomic({AtomicOp::kAnd, 8, number});
    const Iov iov{&reply, 8, 0x99};
    wqe.data({&iov, 1});
    return opcode;
  });
}
BENCHMARK(wqe_masked_atomic);

}  // namespace
}  // namespace uctool
