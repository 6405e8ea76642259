#pragma once

#include <functional>
#include <list>
#include <map>
#include <tuple>

#include "transport/core/registration.h"

namespace uctool {

/// Keeps registrations after their last user has gone, so that the next one costs nothing.
///
/// Local MRs that overlap are merged, and serve any range inside them. An MR with remote access serves only
/// the same bytes with the same rights, since its rkey opens all of it. The cache must outlive the MemHandles
/// that it gives.
class RegistrationCache final : public UnmapWatcher {
 public:
  using Register = std::function<MemHandle(Iov range, Access access)>;

  struct Counts {
    uint64_t hits = 0;
    uint64_t merges = 0;  ///< MRs that a larger one replaced.
    uint64_t evictions = 0;
    uint64_t invalidations = 0;
  };

  RegistrationCache(size_t max_idle_bytes, Register register_range)
      : max_idle_bytes_(max_idle_bytes), register_(std::move(register_range)) {}

  MemHandle get(Iov range, Access access);
  /// Forgets the MRs that overlap a range. One that is in use stays registered until its last user goes.
  void before_unmap(const std::byte* data, size_t length) noexcept override;

  const Counts& counts() const noexcept { return counts_; }

 private:
  struct Span {
    Access access;
    std::byte* start;
    std::byte* end;

    bool operator<(const Span& other) const noexcept {
      return std::tie(access, start, end) < std::tie(other.access, other.start, other.end);
    }
    size_t length() const noexcept { return static_cast<size_t>(end - start); }
  };
  struct Entry {
    Span span;
    MemHandle handle;
    size_t users = 0;
    bool indexed = true;
  };
  using Entries = std::list<Entry>;
  using Index = std::map<Span, Entries::iterator>;

  /// The cached MRs that could serve a request, or be merged with it.
  std::pair<Index::iterator, Index::iterator> neighbours(const Span& span);
  MemHandle register_making_room(const Span& span);
  MemHandle use(Entries::iterator entry);
  void release(Entries::iterator entry) noexcept;
  Index::iterator forget(Index::iterator place) noexcept;
  void evict_down_to(size_t bytes) noexcept;

  size_t max_idle_bytes_;
  Register register_;
  Entries busy_;
  Entries idle_;  ///< The least recently used first.
  size_t idle_bytes_ = 0;
  Index index_;  ///< Its local MRs never overlap.
  Counts counts_;
};

}  // namespace uctool
