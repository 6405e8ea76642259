#pragma once

#include <string_view>

#include "conformance/fixture.h"

// What the scenarios do. Each throws an Error unless its oracle is satisfied.
namespace uctool::conformance {

// ladders.cc
/// One operation of each size, misaligned and between guard bytes; then again as scatter lists.
void ladder(Fixture& fixture, Transfer transfer, Layout layout);
/// The ladders of zcopy put and get.
void transfers(Fixture& fixture);

// completions.cc
/// Small and large zcopy puts to two peers, each with a completion of its own.
void interleaved_puts(Fixture& fixture, uint64_t rounds);
enum class Flush : uint8_t { kEndpoint, kWorker };
void flush(Fixture& fixture, Flush what, bool with_completion);
void exhaust_messages(Fixture& fixture);
void exhaust_send_queue(Fixture& fixture);

// fences.cc
void fence_put_put(Fixture& fixture);
void fence_get_put(Fixture& fixture);
void fence_atomics(Fixture& fixture);
void fence_worker(Fixture& fixture);

// atomics.cc
void atomic_edges(Fixture& fixture, std::string_view op);
void atomic_contention(Fixture& fixture, uint8_t bytes);
void atomic_misaligned(Fixture& fixture);
void atomics_as_advertised(Fixture& fixture);

// streams.cc
void mix(Fixture& fixture, uint64_t count, size_t peer = 0);
/// Traffic that shows that a connection works: a mix, or from GPU memory a heap of puts and one of gets.
void carry_on(Fixture& fixture, uint64_t count, size_t peer = 0);
/// `family` is "put", "get" or "atomic". It runs under both flushes.
void memheap(Fixture& fixture, std::string_view family, bool blocking);
void many_senders(Fixture& fixture);

// registrations.cc
void remap(Fixture& fixture);
void cached_ranges(Fixture& fixture);
void lazy_memheap(Fixture& fixture, std::string_view family);

// refusals.cc
void bad_remote_key(Fixture& fixture);
void bad_local_key(Fixture& fixture);
void bad_bounds(Fixture& fixture);
void bad_rights(Fixture& fixture);
void bad_length(Fixture& fixture);
void bad_message_id(Fixture& fixture);
void peer_death(Fixture& fixture);

}  // namespace uctool::conformance
