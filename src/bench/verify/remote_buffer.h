#pragma once

#include <map>
#include <optional>

#include "bench/verify/buffer_layout.h"
#include "session/session.h"

namespace uctool {

/// Fills a whole buffer with the background pattern of `key`, keeping the session alive as it goes.
void paint(Session& session, std::byte* data, size_t length, uint64_t key);
void paint(Session& session, const Buffer& buffer, uint64_t key);

/// A registered buffer at the far end, which that end fills and compares on request.
class RemoteBuffer {
 public:
  RemoteBuffer(Peer& peer, uint64_t size, Access access = Access::kReadWrite);
  RemoteBuffer(const RemoteBuffer&) = delete;
  RemoteBuffer& operator=(const RemoteBuffer&) = delete;
  ~RemoteBuffer();

  const RemoteKey& key() const { return key_; }
  /// How requests name it to the far end.
  uint64_t handle() const { return handle_; }

  // These return at once; settle() waits for them.
  void paint(uint64_t key);
  void fill(const HeapSweep& round);
  void settle();

  /// The first place where the far end's bytes, as `found`, differ from a local image of the whole buffer.
  /// Only digests cross the control channel unless there is one.
  std::optional<Mismatch> compare(const std::byte* image);

 private:
  Peer& peer_;
  uint64_t size_;
  uint64_t handle_;
  RemoteKey key_;
  std::vector<Peer::Ticket> unfinished_;
};

/// The far end's half of RemoteBuffer.
class BufferHost {
 public:
  explicit BufferHost(Session& session);

  std::shared_ptr<const Region> region(uint64_t handle) const;

 private:
  std::map<uint64_t, std::shared_ptr<Region>> regions_;
  uint64_t next_handle_ = 0;
};

}  // namespace uctool
