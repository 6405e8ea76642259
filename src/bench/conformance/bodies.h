#pragma once

#include <string_view>

#include "bench/conformance/trial.h"

// What the scenarios do. Each throws an Error unless its oracle is satisfied.
namespace uctool::conformance {

// ladders.cc
/// One operation of each size, misaligned and between guard bytes; then again as scatter lists.
void ladder(Trial& trial, Transfer transfer, Layout layout);
/// The ladders of zcopy put and get.
void transfers(Trial& trial);

// completions.cc
/// Small and large zcopy puts to two peers, each with a completion of its own.
void interleaved_puts(Trial& trial, uint64_t rounds);
enum class Flush : uint8_t { kEndpoint, kWorker };
void flush(Trial& trial, Flush what, bool with_completion);
void exhaust_messages(Trial& trial);
void exhaust_send_queue(Trial& trial);

// fences.cc
void fence_put_put(Trial& trial);
void fence_get_put(Trial& trial);
void fence_atomics(Trial& trial);
void fence_worker(Trial& trial);

// atomics.cc
void atomic_edges(Trial& trial, std::string_view op);
void atomic_contention(Trial& trial, uint8_t bytes);
void atomic_misaligned(Trial& trial);
void atomics_as_advertised(Trial& trial);

// streams.cc
void mix(Trial& trial, uint64_t count, size_t peer = 0);
/// Traffic that shows that a link works: a mix, or from GPU memory a heap of puts and one of gets.
void carry_on(Trial& trial, uint64_t count, size_t peer = 0);
/// `family` is "put", "get" or "atomic". It runs under both flushes.
void memheap(Trial& trial, std::string_view family, bool blocking);
void many_senders(Trial& trial);

// registrations.cc
void remap(Trial& trial);
void cached_ranges(Trial& trial);
void lazy_memheap(Trial& trial, std::string_view family);

// refusals.cc
void bad_remote_key(Trial& trial);
void bad_local_key(Trial& trial);
void bad_bounds(Trial& trial);
void bad_rights(Trial& trial);
void bad_length(Trial& trial);
void bad_message_id(Trial& trial);
void peer_death(Trial& trial);

}  // namespace uctool::conformance
