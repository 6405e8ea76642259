#include "conformance/bodies.h"

namespace uctool::conformance {
namespace {

using enum Layout;
using enum Transfer;
using enum CounterRule::Rule;
using enum CounterRule::Ends;
using Needs = TransportInfo::Needs;

constexpr Scope kAll{"all", [](const TransportInfo&) { return true; }};
constexpr Scope kTwoEnds{"not self", [](const TransportInfo& tl) { return tl.needs >= Needs::kOneHost; }};
constexpr Scope kNetwork{"tcp, rdma", [](const TransportInfo& tl) { return tl.needs >= Needs::kSockets; }};
constexpr Scope kRdma{"rdma", [](const TransportInfo& tl) { return tl.rdma(); }};
constexpr Scope kReliable{"rc, dc", [](const TransportInfo& tl) { return tl.reliable_qp(); }};
constexpr Scope kMlx5{"mlx5", [](const TransportInfo& tl) { return tl.needs == Needs::kMlx5Device; }};

constexpr PeerSetup kLoopback{.loopback = true};

/// Each key covers exactly one whole buffer, and ends with it.
constexpr std::string_view kPlainKeys = "reg.methods=direct reg.mt_thresh=4G";

constexpr CounterRule kInlineQps{"ib.inline_response_qps", kSet, kHere};
constexpr CounterRule kNoInlineQps{"ib.inline_response_qps", kZero};
/// On rc_verbs the provider copies the reply out of the CQE, unseen.
constexpr CounterRule kInlineReplies{"ib.inline_responses", kRises, kHere, &kMlx5};
constexpr CounterRule kNoInlineReplies{"ib.inline_responses", kZero};
constexpr CounterRule kDevx{"mlx5.devx", kSet};
constexpr CounterRule kNoDevx{"mlx5.devx", kZero};

/// A mechanism that several scenarios test: the settings that select it, and the counters that show its use.
struct Mechanism {
  const Scope& scope;
  std::string_view settings;
  std::vector<CounterRule> evidence;

  Scenario scenario(std::string_view name, std::string_view proves, void (*body)(Fixture&)) const {
    return {name, scope, proves, body, {}, settings, evidence};
  }
};

const Mechanism kRepliesInBuffer{kReliable, "ib.tx_inline_resp=0", {kNoInlineQps, kNoInlineReplies}};
const Mechanism kRepliesInCqe32{kReliable, "ib.tx_inline_resp=32", {kInlineQps, kInlineReplies}};
const Mechanism kRepliesInCqe64{kReliable, "ib.tx_inline_resp=64", {kInlineQps, kInlineReplies}};
const Mechanism kDirectMr{kRdma, "reg.methods=direct", {{"reg.served.direct"}}};
const Mechanism kCachedMr{kRdma, "reg.methods=rcache,direct", {{"reg.served.rcache"}}};
const Mechanism kOdpMr{kRdma,
                       "reg.methods=odp reg.odp_implicit=n reg.odp_prefetch=y",
                       {{"reg.served.odp"}, {"reg.odp.prefetches"}}};
const Mechanism kImplicitOdpMr{kRdma,
                               "reg.methods=odp reg.odp_implicit=y reg.odp_prefetch=n",
                               {{"reg.odp.implicit", kRises, kHere}, {"reg.odp.prefetches", kZero}}};

void bcopy_gets(Fixture& fixture) { ladder(fixture, kGet, kBcopy); }
void zcopy_gets(Fixture& fixture) { ladder(fixture, kGet, kZcopy); }
void fadd_edges(Fixture& fixture) { atomic_edges(fixture, "fadd"); }
void mix1000(Fixture& fixture) { mix(fixture, 1000); }

const Scenario kTable[] = {
    {"put_short", kAll, "Every size of short put arrives whole", [](Fixture& f) { ladder(f, kPut, kShort); }},
    {"put_bcopy", kAll, "Every size of bcopy put arrives whole", [](Fixture& f) { ladder(f, kPut, kBcopy); }},
    {"put_zcopy", kAll, "Every size of zcopy put arrives whole", [](Fixture& f) { ladder(f, kPut, kZcopy); }},
    {"get_bcopy", kAll, "Every size of bcopy get arrives whole", bcopy_gets},
    {"get_zcopy", kAll, "Every size of zcopy get arrives whole", zcopy_gets},
    {"am_short", kAll, "Every size of short am arrives whole", [](Fixture& f) { ladder(f, kAm, kShort); }},
    {"am_short_iov", kAll, "Every size of short_iov am arrives whole",
     [](Fixture& f) { ladder(f, kAm, kShortIov); }},
    {"am_bcopy", kAll, "Every size of bcopy am arrives whole", [](Fixture& f) { ladder(f, kAm, kBcopy); }},
    {"am_zcopy", kAll, "Every size of zcopy am arrives whole", [](Fixture& f) { ladder(f, kAm, kZcopy); }},

    {"issue1440",
     kAll,
     "Interleaved puts to two peers each complete once",
     [](Fixture& f) { interleaved_puts(f, f.pick(100, 2)); },
     {.peers = 2}},
    {"issue1440_tiny_queues",
     kAll,
     "The same while the queues wrap at once",
     [](Fixture& f) { interleaved_puts(f, f.pick(2, 1)); },
     {.peers = 2, .depth = 4}},
    {"fence", kAll, "A put after a fence lands after an earlier put", fence_put_put},
    {"fence_get_put", kAll, "A get does not see a put that is fenced behind it", fence_get_put},
    {"fence_atomic", kAll, "An atomic after a fence sees the one before", fence_atomics},
    {"fence_worker", kAll, "A worker's fence holds on every endpoint", fence_worker, {.peers = 2}},
    {"flush_ep", kAll, "An endpoint's polled flush ends all its work",
     [](Fixture& f) { flush(f, Flush::kEndpoint, false); }},
    {"flush_ep_completion", kAll, "An endpoint's flush completes after all its work",
     [](Fixture& f) { flush(f, Flush::kEndpoint, true); }},
    {"flush_worker",
     kAll,
     "A worker's polled flush ends all its work",
     [](Fixture& f) { flush(f, Flush::kWorker, false); },
     {.peers = 2}},
    {"flush_worker_completion",
     kAll,
     "A worker's flush completes after all its work",
     [](Fixture& f) { flush(f, Flush::kWorker, true); },
     {.peers = 2}},

    kRepliesInBuffer.scenario("get_bcopy_inlresp0", "Gets are right with replies in the buffer", bcopy_gets),
    kRepliesInCqe32.scenario("get_bcopy_inlresp32",
                             "Gets are right with replies of up to 32 bytes in the CQE", bcopy_gets),
    kRepliesInCqe64.scenario("get_bcopy_inlresp64",
                             "Gets are right with replies of up to 64 bytes in the CQE", bcopy_gets),
    kRepliesInBuffer.scenario("get_zcopy_inlresp0", "Gets are right with replies in the buffer", zcopy_gets),
    kRepliesInCqe32.scenario("get_zcopy_inlresp32",
                             "Gets are right with replies of up to 32 bytes in the CQE", zcopy_gets),
    kRepliesInCqe64.scenario("get_zcopy_inlresp64",
                             "Gets are right with replies of up to 64 bytes in the CQE", zcopy_gets),
    {"get_zcopy_inlresp0_devx_no",
     kMlx5,
     "Gets with replies in the buffer, without DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=0 mlx5.devx=n ib.indirect_atomic=n",
     {kNoInlineQps, kNoInlineReplies, kNoDevx}},
    {"get_zcopy_inlresp32_devx_no",
     kMlx5,
     "Gets with replies of up to 32 bytes in the CQE, without DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=32 mlx5.devx=n ib.indirect_atomic=n",
     {kInlineQps, kInlineReplies, kNoDevx}},
    {"get_zcopy_inlresp64_devx_no",
     kMlx5,
     "Gets with replies of up to 64 bytes in the CQE, without DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=64 mlx5.devx=n ib.indirect_atomic=n",
     {kInlineQps, kInlineReplies, kNoDevx}},
    {"get_zcopy_inlresp0_devx_yes",
     kMlx5,
     "Gets with replies in the buffer, with DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=0 mlx5.devx=y",
     {kNoInlineQps, kNoInlineReplies, kDevx}},
    {"get_zcopy_inlresp32_devx_yes",
     kMlx5,
     "Gets with replies of up to 32 bytes in the CQE, with DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=32 mlx5.devx=y",
     {kInlineQps, kInlineReplies, kDevx}},
    {"get_zcopy_inlresp64_devx_yes",
     kMlx5,
     "Gets with replies of up to 64 bytes in the CQE, with DEVX",
     zcopy_gets,
     {},
     "ib.tx_inline_resp=64 mlx5.devx=y",
     {kInlineQps, kInlineReplies, kDevx}},
    kRepliesInCqe32.scenario("atomic_inlresp32", "Atomic replies in the CQE have the right byte order",
                             fadd_edges),
    kRepliesInCqe64.scenario("atomic_inlresp64", "Atomic replies in the CQE have the right byte order",
                             fadd_edges),

    kDirectMr.scenario("xfer_reg_direct", "Transfers on memory registered directly", transfers),
    kCachedMr.scenario("xfer_reg_rcache", "Transfers on memory from the registration cache", transfers),
    kOdpMr.scenario("xfer_reg_odp", "Transfers on memory paged on demand", transfers),
    kImplicitOdpMr.scenario("xfer_reg_odp_implicit",
                            "Transfers on memory under an implicit key, with no prefetch", transfers),
    {"xfer_reg_multithreaded",
     kRdma,
     "Transfers on memory registered in chunks by pinned threads",
     transfers,
     {},
     "reg.methods=direct reg.mt_thresh=1 reg.mt_chunk=32K reg.mt_bind=y",
     {{"reg.mt.chunks"}, {"reg.mt.pinned"}}},
    kDirectMr.scenario("mix1000_direct", "A mix on memory registered directly", mix1000),
    kCachedMr.scenario("mix1000_rcache", "A mix on memory from the registration cache", mix1000),
    kOdpMr.scenario("mix1000_odp", "A mix on memory paged on demand", mix1000),
    kImplicitOdpMr.scenario("mix1000_odp_implicit", "A mix on memory under an implicit key, with no prefetch",
                            mix1000),
    {"mix1000_multithreaded",
     kRdma,
     "A mix on memory registered in chunks by pinned threads",
     mix1000,
     {},
     "reg.methods=direct reg.mt_thresh=1 reg.mt_chunk=4K reg.mt_bind=y",
     {{"reg.mt.chunks"}, {"reg.mt.pinned"}}},
    {"mix1000_indirect_atomic",
     kMlx5,
     "A mix with atomics through an indirect key",
     mix1000,
     {},
     "ib.indirect_atomic=y mlx5.devx=try",
     {{"ib.indirect_keys", kRises, kThere}}},
    {"mix1000_direct_atomic",
     kMlx5,
     "A mix with indirect keys off",
     mix1000,
     {},
     "ib.indirect_atomic=n",
     {{"ib.indirect_keys", kZero}}},
    {"mix_10000", kAll, "Every result of a long random mix is right",
     [](Fixture& f) { mix(f, f.pick(10000, 2000)); }},
    {"mix_many_endpoints",
     kAll,
     "The same over 12 endpoints that share queues",
     [](Fixture& f) { mix(f, f.pick(10000, 2000)); },
     {.connections = 12, .depth = 16}},
    {"remap", kAll, "Transfers reach the new pages at an old address", remap, kLoopback},
    {"remap_rcache",
     kRdma,
     "Unmapping invalidates a cached registration",
     remap,
     kLoopback,
     "reg.methods=rcache reg.rcache_size=1G",
     {{"reg.rcache.invalidations"}}},
    {"rcache_ranges",
     kRdma,
     "Cached ranges are reused, merged and evicted",
     cached_ranges,
     kLoopback,
     "reg.methods=rcache reg.rcache_size=128K",
     {{"reg.rcache.hits"}, {"reg.rcache.merges"}, {"reg.rcache.evictions"}}},

    {"atomic_add", kAll, "Edge values of add at both widths", [](Fixture& f) { atomic_edges(f, "add"); }},
    {"atomic_and", kAll, "Edge values of and at both widths", [](Fixture& f) { atomic_edges(f, "and"); }},
    {"atomic_or", kAll, "Edge values of or at both widths", [](Fixture& f) { atomic_edges(f, "or"); }},
    {"atomic_xor", kAll, "Edge values of xor at both widths", [](Fixture& f) { atomic_edges(f, "xor"); }},
    {"atomic_fadd", kAll, "Edge values of fadd at both widths", fadd_edges},
    {"atomic_fand", kAll, "Edge values of fand at both widths", [](Fixture& f) { atomic_edges(f, "fand"); }},
    {"atomic_for", kAll, "Edge values of for at both widths", [](Fixture& f) { atomic_edges(f, "for"); }},
    {"atomic_fxor", kAll, "Edge values of fxor at both widths", [](Fixture& f) { atomic_edges(f, "fxor"); }},
    {"atomic_swap", kAll, "Edge values of swap at both widths", [](Fixture& f) { atomic_edges(f, "swap"); }},
    {"atomic_cswap", kAll, "Edge values of cswap at both widths",
     [](Fixture& f) { atomic_edges(f, "cswap"); }},
    {"atomic_contention32",
     kTwoEnds,
     "No 32-bit update is lost among three peers",
     [](Fixture& f) { atomic_contention(f, 4); },
     {.peers = 3}},
    {"atomic_contention64",
     kTwoEnds,
     "No 64-bit update is lost among three peers",
     [](Fixture& f) { atomic_contention(f, 8); },
     {.peers = 3}},
    {"masked_atomics", kMlx5, "Each masked atomic that a device offers is right", atomics_as_advertised},
    {"atomic_misaligned", kAll, "A misaligned atomic is refused, and changes nothing", atomic_misaligned},

    {"memheap_put_blocking",
     kAll,
     "A heap of puts, each waited for",
     [](Fixture& f) { memheap(f, "put", true); },
     {.connections = 2}},
    {"memheap_put_nonblocking",
     kAll,
     "A heap of puts that only a flush ends",
     [](Fixture& f) { memheap(f, "put", false); },
     {.connections = 2}},
    {"memheap_put_lazy",
     kAll,
     "Both, on a heap mapped without touching its pages",
     [](Fixture& f) { lazy_memheap(f, "put"); },
     {.connections = 2},
     "mem.nonblock=y",
     {{"mem.nonblock.buffers"}}},
    {"memheap_get_blocking",
     kAll,
     "A heap of gets, each waited for",
     [](Fixture& f) { memheap(f, "get", true); },
     {.connections = 2}},
    {"memheap_get_nonblocking",
     kAll,
     "A heap of gets that only a flush ends",
     [](Fixture& f) { memheap(f, "get", false); },
     {.connections = 2}},
    {"memheap_get_lazy",
     kAll,
     "Both, on a heap mapped without touching its pages",
     [](Fixture& f) { lazy_memheap(f, "get"); },
     {.connections = 2},
     "mem.nonblock=y",
     {{"mem.nonblock.buffers"}}},
    {"memheap_atomic_blocking",
     kAll,
     "A heap of atomics, each waited for",
     [](Fixture& f) { memheap(f, "atomic", true); },
     {.connections = 2}},
    {"memheap_atomic_nonblocking",
     kAll,
     "A heap of atomics that only a flush ends",
     [](Fixture& f) { memheap(f, "atomic", false); },
     {.connections = 2}},
    {"memheap_atomic_lazy",
     kAll,
     "Both, on a heap mapped without touching its pages",
     [](Fixture& f) { lazy_memheap(f, "atomic"); },
     {.connections = 2},
     "mem.nonblock=y",
     {{"mem.nonblock.buffers"}}},

    {"many_senders",
     kTwoEnds,
     "Messages from four peers arrive once and in order",
     many_senders,
     {.peers = 4}},
    {"no_resource_messages", kAll, "A full message queue refuses cleanly, and recovers", exhaust_messages,
     kLoopback},
    {"no_resource_send_queue",
     kNetwork,
     "A full send queue refuses cleanly, and recovers",
     exhaust_send_queue,
     {.depth = 16}},
    {"bad_remote_key",
     kAll,
     "The key of an unmapped buffer is refused",
     bad_remote_key,
     {.connections = 4},
     kPlainKeys},
    {"bad_local_key",
     kReliable,
     "Another buffer's local key is refused",
     bad_local_key,
     {.connections = 2},
     kPlainKeys},
    {"bad_bounds", kAll, "An access outside a buffer is refused", bad_bounds, {.connections = 5}, kPlainKeys},
    {"bad_rights",
     kAll,
     "An access beyond a key's rights is refused",
     bad_rights,
     {.connections = 4},
     kPlainKeys},
    {"bad_length",
     kAll,
     "An operation one byte over its limit is refused",
     bad_length,
     {.connections = 1},
     kPlainKeys},
    {"bad_message_id",
     kAll,
     "An id out of range or with no handler is refused",
     bad_message_id,
     {.connections = 2, .loopback = true}},
    {"peer_death", kTwoEnds, "A dead peer's work fails, and another's goes on", peer_death, {.peers = 2}},
    {"loopback", kAll, "An endpoint works when connected to itself", [](Fixture& f) { carry_on(f, 1000); },
     kLoopback},
};

}  // namespace

std::span<const Scenario> scenarios() { return kTable; }

}  // namespace uctool::conformance
