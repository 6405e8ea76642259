#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/fixture.h"

namespace uctool::conformance {

/// A buffer at each end of a connection, and a model of what each should hold. Operations use the same offset
/// in both unless they say otherwise. Every byte starts different from the other end's.
class ModelledBuffers {
 public:
  /// Names the operation that an offset belongs to, and makes the offset relative to it.
  using Blame = std::function<std::string(size_t& offset)>;

  ModelledBuffers(Fixture& fixture, Peer& peer, size_t size, Access access = Access::kReadWrite);

  const RemoteKey& key() const { return remote_.key(); }
  Iov local(size_t offset, size_t length) const { return local_.iov(offset, length); }
  /// Local bytes as the CPU may touch them, such as for the result of an atomic.
  Iov host(size_t offset, size_t length) const { return {local_.buffer().host() + offset, length}; }
  size_t size() const { return local_.size(); }
  uint64_t remote_word(size_t offset, size_t bytes) const;

  // These bring the model up to date; the caller posts the operation.
  void note_put(size_t from, size_t to, size_t length);
  void note_get(size_t from, size_t to, size_t length);
  /// Returns what the atomic must fetch.
  uint64_t note_atomic(const Atomic& atomic, size_t offset);

  /// Fills local bytes with a fresh pattern, as a user of a buffer that is free again would.
  void overwrite(size_t offset, size_t length);

  /// Compares every local byte with the model, without driving progress.
  void verify_local(const Blame& blame) const;
  /// Has the far end do the same, and then verify_local().
  void verify(const Blame& blame);

  static Blame blame(std::string operation);

 private:
  Fixture& fixture_;
  Region local_;
  RemoteBuffer remote_;
  std::vector<std::byte> local_model_;
  std::vector<std::byte> remote_model_;
};

}  // namespace uctool::conformance
