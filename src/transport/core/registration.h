#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "transport/core/chunks.h"
#include "transport/core/iov.h"
#include "transport/memory/buffer.h"

namespace uctool {

/// What peers may do to a registered buffer. Atomics count as writes.
enum class Access : uint8_t { kLocal, kRead, kReadWrite };

/// A remote key as it crosses the wire.
struct PackedKey {
  uint64_t base = 0;          ///< The address that the owner's device knows the first byte by.
  uint64_t length = 0;        ///< Bytes that peers may read.
  uint64_t write_length = 0;  ///< Bytes that peers may write: all of them, or none.
  uint64_t token = 0;         ///< Names the buffer in the owner's RegionTable.
  uint64_t key = 0;           ///< The transport's own handle: the rkey, on verbs.
  uint64_t atomic_base = 0;   ///< `base` and `key` for a NIC's atomics, which may differ.
  uint64_t atomic_key = 0;
  uint64_t buffer_offset = 0;  ///< Of the first byte in its Buffer.
};

struct RemoteChunks;

/// A peer's buffer, ready for use. Operations address it by offset.
struct RemoteKey : PackedKey {
  std::shared_ptr<const void> attachment;  ///< Whatever must live as long as the key: a mapping, on shm.
  /// Set if each chunk has an rkey, and the whole has none. Only a Connection can then use the key.
  std::shared_ptr<const RemoteChunks> chunks{};
};

struct RemoteChunks {
  Chunking cut;
  std::vector<RemoteKey> keys;
  std::shared_ptr<const void> mark;  ///< RegionTable::mark_chunked()
};

struct LocalChunks;

/// A transport's part of a registration: on verbs, an MR and its keys.
struct MemHandle {
  uint32_t lkey = 0;
  uint64_t key = 0;                    ///< Becomes PackedKey::key.
  std::shared_ptr<const void> handle;  ///< Dropping it undoes the transport's part.
  /// Set if the range was registered in chunks; the keys above are then the first chunk's.
  std::shared_ptr<const LocalChunks> chunks{};
};

/// The MRs of a range that was registered in chunks. With remote access they cover exactly that range; a
/// cached local registration may cover more.
struct LocalChunks {
  std::byte* data;
  Chunking cut;
  std::vector<MemHandle> handles;

  Iov iov(size_t index) const noexcept {
    return {data + cut.start(index), cut.end(index) - cut.start(index), handles[index].lkey};
  }
};

/// The buffers that an interface has registered: for remote accesses that its CPU serves, and to find the
/// keys of chunks.
class RegionTable {
 public:
  uint64_t add(std::byte* data, uint64_t length, uint64_t write_length, const LocalChunks* chunks = nullptr,
               bool on_gpu = false);
  void remove(uint64_t token) noexcept;

  struct Found {
    std::byte* data = nullptr;  ///< Null if the token, the rights or the bounds are wrong.
    bool on_gpu = false;
  };
  Found find(uint64_t token, uint64_t offset, uint64_t length, bool write) const noexcept {
    if ((token & kIndexMask) >= entries_.size()) return {};
    const Entry& entry = entries_[token & kIndexMask];
    const bool allowed =
        entry.token == token && within(offset, length, write ? entry.write_length : entry.length);
    return allowed && entry.data != nullptr ? Found{entry.data + offset, entry.on_gpu} : Found{};
  }
  /// As find(), but null for GPU memory too, which the CPU cannot touch.
  std::byte* resolve(uint64_t token, uint64_t offset, uint64_t length, bool write) const noexcept {
    const Found found = find(token, offset, length, write);
    return found.on_gpu ? nullptr : found.data;
  }

  /// Whether any live registration or unpacked key is in chunks.
  bool chunked() const noexcept { return chunk_mark_.use_count() > 1; }
  /// chunked() is true while the result lives.
  std::shared_ptr<const void> mark_chunked() const noexcept { return chunk_mark_; }
  /// As much of the front of a registered entry as one key covers, with that key.
  Iov within_chunk(Iov entry) const noexcept;

 private:
  /// A token is an index in its low bits and random above them, so a stale one finds nothing.
  static constexpr uint64_t kIndexMask = (1U << 20) - 1;

  struct Entry {
    uint64_t token = 0;
    std::byte* data = nullptr;
    uint64_t length = 0;
    uint64_t write_length = 0;
    bool on_gpu = false;
  };
  std::vector<Entry> entries_;
  std::vector<size_t> unused_;
  std::vector<std::pair<uint64_t, const LocalChunks*>> chunks_;  ///< With their tokens.
  std::shared_ptr<const void> chunk_mark_ = std::make_shared<char>();
};

/// Bytes of a buffer that an interface may use for zcopy, and that peers may reach. It must not outlive the
/// buffer or the interface.
class Registration {
 public:
  /// `aliases` has one entry for each chunk, or one in all if there are no chunks.
  Registration(RegionTable& table, const Buffer& buffer, Iov range, Access access, MemHandle handle,
               std::vector<MemHandle> aliases);
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() { table_.remove(packed_.token); }

  /// A scatter entry for any bytes of the registration. If that is in chunks, only a Connection can post it.
  Iov iov(size_t offset, size_t length) const noexcept { return {data_ + offset, length, handle_.lkey}; }

  Blob pack() const;
  static RemoteKey unpack(const Blob& packed, const RegionTable& table);

 private:
  RegionTable& table_;
  std::byte* data_;
  MemHandle handle_;
  std::vector<MemHandle> aliases_;
  std::shared_ptr<const void> chunk_mark_;
  PackedKey packed_;
};

}  // namespace uctool
