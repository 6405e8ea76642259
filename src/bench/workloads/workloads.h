#pragma once

#include "bench/run/node.h"

// Each throws a Fault::kCorrupt at the first wrong byte.
namespace uctool {

/// put, get, am or atomic: a latency pass and a bandwidth pass, each with its check.
void run_benchmark(const JobContext& context);
/// A seeded random stream of every operation and layout, checked against a shadow of the target.
void run_mix(const JobContext& context);
/// One operation on slot after slot of a heap, ended by a flush alone, and then the whole heap compared.
void run_memheap(const JobContext& context);

}  // namespace uctool
