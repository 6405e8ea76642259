#include "transport/core/registration.h"

namespace uctool {
namespace {

/// A packed key in chunks is a PackedKey, a Chunking, and one of these for each chunk.
struct PackedChunk {
  uint32_t key;
  uint32_t atomic_key;  ///< If it differs from `key`, the chunk starts at address 0 under it.
};

uint64_t atomic_key_of(const MemHandle& primary, const MemHandle& alias) {
  return alias.handle ? alias.key : primary.key;
}

template <class T>
void append(Blob& blob, const T& value) {
  blob.resize(blob.size() + sizeof value);
  store(&blob[blob.size() - sizeof value], value);
}

RemoteKey key_of_chunk(const PackedKey& whole, const Chunking& cut, size_t index, PackedChunk chunk) {
  RemoteKey key{whole, nullptr};
  key.base += cut.start(index);
  key.length = cut.end(index) - cut.start(index);
  key.write_length = std::min(key.write_length, key.length);
  key.key = chunk.key;
  key.atomic_base = chunk.atomic_key != chunk.key ? 0 : key.base;
  key.atomic_key = chunk.atomic_key;
  return key;
}

}  // namespace

uint64_t RegionTable::add(std::byte* data, uint64_t length, uint64_t write_length, const LocalChunks* chunks,
                          bool on_gpu) {
  if (unused_.empty()) {
    if (entries_.size() > kIndexMask) throw Error(Fault::kCannotStart, "too many registered buffers");
    entries_.emplace_back();
    unused_.reserve(entries_.capacity());  // So that remove() never allocates.
    unused_.push_back(entries_.size() - 1);
  }
  const size_t index = unused_.back();
  const uint64_t token = (random_word() & ~kIndexMask) | index;
  if (chunks != nullptr) chunks_.emplace_back(token, chunks);
  entries_[index] = {token, data, length, write_length, on_gpu};
  unused_.pop_back();
  return token;
}

void RegionTable::remove(uint64_t token) noexcept {
  entries_[token & kIndexMask] = {};
  unused_.push_back(token & kIndexMask);
  std::erase_if(chunks_, [&](const auto& entry) { return entry.first == token; });
}

Iov RegionTable::within_chunk(Iov entry) const noexcept {
  for (const auto& [token, chunks] : chunks_) {
    if (chunks->handles[0].lkey != entry.lkey) continue;
    const auto offset = static_cast<uint64_t>(entry.data - chunks->data);
    return {entry.data, std::min(entry.length, chunks->cut.room(offset)),
            chunks->handles[chunks->cut.index(offset)].lkey};
  }
  return entry;
}

Registration::Registration(RegionTable& table, const Buffer& buffer, Iov range, Access access,
                           MemHandle handle, std::vector<MemHandle> aliases)
    : table_(table),
      data_(range.data),
      handle_(std::move(handle)),
      aliases_(std::move(aliases)),
      chunk_mark_(handle_.chunks ? table.mark_chunked() : nullptr) {
  packed_.base = reinterpret_cast<uintptr_t>(data_);
  packed_.length = access == Access::kLocal ? 0 : range.length;
  packed_.write_length = access == Access::kReadWrite ? range.length : 0;
  packed_.token = table.add(data_, packed_.length, packed_.write_length, handle_.chunks.get(),
                            buffer.on_gpu() != nullptr);
  packed_.key = handle_.key;
  packed_.atomic_base = aliases_[0].handle ? 0 : packed_.base;
  packed_.atomic_key = atomic_key_of(handle_, aliases_[0]);
  packed_.buffer_offset = static_cast<uint64_t>(data_ - buffer.data());
}

Blob Registration::pack() const {
  Blob blob = to_blob(packed_);
  if (!handle_.chunks || packed_.length == 0) return blob;
  append(blob, handle_.chunks->cut);
  for (size_t i = 0; i < aliases_.size(); ++i) {
    const MemHandle& handle = handle_.chunks->handles[i];
    append(blob, PackedChunk{static_cast<uint32_t>(handle.key),
                             static_cast<uint32_t>(atomic_key_of(handle, aliases_[i]))});
  }
  return blob;
}

RemoteKey Registration::unpack(const Blob& packed, const RegionTable& table) {
  constexpr size_t kHead = sizeof(PackedKey) + sizeof(Chunking);
  if (packed.size() <= kHead) return {from_blob<PackedKey>(packed), nullptr};
  const auto whole = load<PackedKey>(packed.data());
  const auto cut = load<Chunking>(&packed[sizeof whole]);
  if (cut.length != whole.length || (cut.length | cut.size) >> 62 != 0 || cut.size < sizeof(uint64_t) ||
      cut.lead >= cut.size || packed.size() != kHead + cut.count() * sizeof(PackedChunk)) {
    throw Error(Fault::kCannotStart, "the peer sent a key with malformed chunks");
  }
  RemoteChunks chunks{cut, {}, table.mark_chunked()};
  for (size_t i = 0; i < cut.count(); ++i) {
    chunks.keys.push_back(
        key_of_chunk(whole, cut, i, load<PackedChunk>(&packed[kHead + i * sizeof(PackedChunk)])));
  }
  return {whole, nullptr, std::make_shared<RemoteChunks>(std::move(chunks))};
}

}  // namespace uctool
