#pragma once

#include <cstdint>
#include <span>

#include "session/rpc/peer.h"

// Several peers use every atomic on the same few words. Whatever order they land in, each word must end at
// a value that follows from what the peers report.
namespace uctool::conformance {

/// The words adjoin, so that an update that is too wide damages a neighbour. They start at 0.
inline constexpr size_t kContendedBytes = 64;

struct Contender {
  Blob key;  ///< Of the words.
  uint8_t bytes = 8;
  uint32_t index = 0;  ///< Among the peers.
  uint64_t seed = 0;
  uint64_t min_rounds = 0;
  Duration min_time{};  ///< So that the peers overlap, however fast they are.
};

/// What one peer did and saw. The digests are sums of scramble(), so order does not matter.
struct Contribution {
  uint64_t rounds = 0;
  uint64_t added = 0;
  uint64_t xored = 0;
  uint64_t counts_seen = 0;   ///< A digest of what its increments fetched.
  uint64_t swap_balance = 0;  ///< A digest of what it swapped in, less one of what it swapped out.
  uint64_t cswap_wins = 0;
};

Contribution contend(Peer& owner, const Contender& contender);
/// Throws a Fault::kCorrupt unless the words agree with the contributions.
void verify_contention(const std::byte* words, uint8_t bytes, std::span<const Contribution> contributions);

}  // namespace uctool::conformance
