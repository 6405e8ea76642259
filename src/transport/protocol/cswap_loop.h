#pragma once

#include "transport/core/endpoint.h"

namespace uctool {

/// Builds any atomic out of the device's 64-bit compare-and-swap, one operation at a time.
///
/// A NIC's atomics are not atomic with the target CPU's, so where some go to the NIC the rest must too.
/// A 32-bit operation works on the aligned 64-bit word around it, which must lie inside the key.
class CswapLoop {
 public:
  explicit CswapLoop(Endpoint& endpoint) : endpoint_(endpoint) {}

  Status start(const Atomic&, uint64_t offset, const RemoteKey& key, uint64_t* result, Completion*) noexcept;
  bool busy() const noexcept { return key_ != nullptr; }
  /// Looks at the last attempt, and finishes or tries again.
  void advance() noexcept;

 private:
  uint64_t old_value() const noexcept { return (guess_ >> shift_) & atomic_.mask(); }
  uint64_t new_word() const noexcept;
  Status attempt(const RemoteKey& key) noexcept;
  void finish(Status status) noexcept;

  Endpoint& endpoint_;
  Atomic atomic_;
  const RemoteKey* key_ = nullptr;
  uint64_t word_offset_ = 0;
  unsigned shift_ = 0;
  uint64_t* result_ = nullptr;
  Completion* completion_ = nullptr;

  /// The word's expected value. It is kept, so that repeats on one word take one round trip.
  uint64_t guess_ = 0;
  uint64_t fetched_ = 0;
  bool attempting_ = false;
  Completion attempt_;
};

}  // namespace uctool
