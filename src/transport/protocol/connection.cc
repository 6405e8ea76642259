#include "transport/protocol/connection.h"

#include "transport/core/gpu_stage.h"
#include "transport/protocol/native.h"
#include "transport/protocol/worker.h"

namespace uctool {
namespace {

/// A place in a peer's memory as the device needs it: under the key of its chunk, if there are chunks.
struct Place {
  const RemoteKey& key;
  uint64_t offset;
  uint64_t room;  ///< Bytes to the end of the chunk.

  static Place of(const RemoteKey& key, uint64_t offset) noexcept {
    if (!key.chunks) [[likely]] {
      return {key, offset, UINT64_MAX};
    }
    const Chunking& cut = key.chunks->cut;
    const size_t index = cut.index(offset);
    return {key.chunks->keys[index], offset - cut.start(index), cut.room(offset)};
  }
};

}  // namespace

Connection::Connection(Worker& worker)
    : worker_(worker),
      regions_(worker.iface().regions()),
      endpoint_(worker.iface().create_endpoint()),
      stage_(worker.iface().stage()),
      loop_(*endpoint_),
      client_(*endpoint_, stage_),
      server_(*endpoint_, regions_, stage_) {
  worker_.connections_.at(endpoint_->index()) = this;
}

Connection::~Connection() {
  worker_.connections_[endpoint_->index()] = nullptr;
  std::erase(worker_.awake_, this);
}

void Connection::wake() noexcept {
  if (!std::exchange(awake_, true)) worker_.awake_.push_back(this);
}

/// Whether every emulated operation has taken effect.
bool Connection::settle() noexcept {
  const bool settled = client_.settle() && !loop_.busy();
  if (!settled) wake();
  return settled;
}

/// kOk if a new operation may start. The endpoint's fence cannot see emulated operations, nor fragments
/// that are yet to be posted, so it is put off until there are none.
inline Status Connection::admit() noexcept {
  if (failed(endpoint_->status())) return endpoint_->status();
  if (fragmented_) return Status::kNoResource;
  if (fence_owed_) {
    if (!settle()) return Status::kNoResource;
    endpoint_->fence();
    fence_owed_ = false;
  }
  return Status::kOk;
}

bool Connection::single(Transfer transfer, Layout layout, IovList iov, size_t extra) const noexcept {
  return direct(transfer, layout, extra + total_length(iov)) &&
         iov.size() <= native::max_iov(caps(), transfer, layout);
}

/// The layout for messages that start with a protocol header: the wanted one if that leaves room for data.
Layout Connection::carrier(Layout wanted) const noexcept {
  return caps().limit(Transfer::kAm, wanted) > wire::kMaxHeader ? wanted : Layout::kBcopy;
}

bool Connection::native(Transfer transfer, Layout layout, size_t size) const noexcept {
  if (transfer != Transfer::kAm) return caps().native(transfer, layout);
  return direct(transfer, layout, size) || carrier(layout) == layout;
}

Status Connection::put(Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
                       Completion* completion) noexcept {
  if (!exists(Transfer::kPut, layout) || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  if (single(Transfer::kPut, layout, iov, 0))
    return native::put(*endpoint_, layout, iov, offset, key, completion);
  return start({Transfer::kPut, layout, IovCursor(iov), offset, &key, completion});
}

Status Connection::get(Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
                       Completion* completion) noexcept {
  if (!exists(Transfer::kGet, layout) || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  if (single(Transfer::kGet, layout, iov, 0))
    return native::get(*endpoint_, layout, iov, offset, key, completion);
  if (caps().native(Transfer::kGet, layout)) {
    return start({Transfer::kGet, layout, IovCursor(iov), offset, &key, completion});
  }
  wake();
  return client_.get(IovCursor(iov), offset, key, completion);
}

Status Connection::send(Layout layout, AmId id, Iov header, IovList iov, Completion* completion) noexcept {
  if (id >= kUserAmIds || header.length > kMaxHeader || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  if (single(Transfer::kAm, layout, iov, header.length)) {
    return native::send(*endpoint_, layout, id, header, iov, completion);
  }
  const size_t total = header.length + total_length(iov);
  FragmentedOp op{Transfer::kAm, layout, IovCursor(iov), 0, nullptr, completion, id, total, header.length};
  std::copy_n(header.data, header.length, op.header.data());
  return start(op);
}

Status Connection::atomic(const Atomic& atomic, uint64_t offset, const RemoteKey& key, uint64_t* result,
                          Completion* completion) noexcept {
  if (!atomic.fits(key.base + offset)) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  const Place word = Place::of(key, offset);
  if (caps().native(atomic.op, atomic.bytes))
    return endpoint_->atomic(atomic, word.offset, word.key, result, completion);
  wake();
  // NIC atomics are not atomic with the target's CPU, so all those on a word must go the same way.
  if (caps().native(AtomicOp::kCswap, 8))
    return loop_.start(atomic, word.offset, word.key, result, completion);
  return client_.atomic(atomic, offset, key, result, completion);
}

Status Connection::flush(Completion* completion) noexcept {
  if (failed(endpoint_->status())) return endpoint_->status();
  if (!fragmented_ && settle()) return endpoint_->flush(completion);
  return completion != nullptr ? Status::kNoResource : Status::kInProgress;
}

Status Connection::start(const FragmentedOp& op) noexcept {
  const uint32_t held = op.completion != nullptr ? op.completion->count : 0;
  if (stage_ != nullptr) stage_->forget();
  unsigned posted = 0;
  const Status status = run(fragmented_.emplace(op), posted);
  if (posted != 0 && !accepted(status)) {
    wake();  // Even after a failure: the fragments that were posted must complete inside progress().
    return hold(op.completion);
  }
  fragmented_.reset();
  const bool unfinished =
      op.completion != nullptr ? op.completion->count != held : op.layout >= Layout::kBcopy;
  return accepted(status) && unfinished ? Status::kInProgress : status;
}

Status Connection::run(FragmentedOp& op, unsigned& posted) noexcept {
  const Batch batch(*endpoint_);
  do {
    if (const Status status = post_fragment(op); !accepted(status)) return status;
    ++posted;
  } while (op.cursor.left() != 0);
  return Status::kOk;
}

IovList Connection::next_piece(const FragmentedOp& op, Transfer via, Layout layout, size_t max_bytes,
                               std::array<Iov, kMaxIov>& entries) const noexcept {
  const IovList piece = op.cursor.peek(max_bytes, {entries.data(), native::max_iov(caps(), via, layout)});
  if (layout != Layout::kZcopy || !regions_.chunked()) return piece;
  for (size_t i = 0; i < piece.size(); ++i) {
    const size_t wanted = entries[i].length;
    entries[i] = regions_.within_chunk(entries[i]);
    if (entries[i].length != wanted) return piece.first(i + 1);
  }
  return piece;
}

Status Connection::post_fragment(FragmentedOp& op) noexcept {
  if (op.transfer == Transfer::kAm) return post_message_fragment(op);
  const bool emulated = !caps().native(op.transfer, op.layout);
  if (emulated && stage_ != nullptr) return post_staged_fragment(op);
  const Transfer via = emulated ? Transfer::kAm : op.transfer;
  const Layout layout = emulated ? carrier(op.layout) : op.layout;
  std::array<Iov, kMaxIov> entries;
  const Place place = Place::of(*op.key, op.offset);
  const size_t limit = caps().limit(via, layout);
  const IovList piece = next_piece(
      op, via, layout, emulated ? limit - sizeof(wire::Request) : std::min(limit, place.room), entries);
  const Status status = emulated ? client_.put(layout, piece, op.offset, *op.key, op.completion)
                        : via == Transfer::kPut
                            ? native::put(*endpoint_, layout, piece, place.offset, place.key, op.completion)
                            : native::get(*endpoint_, layout, piece, place.offset, place.key, op.completion);
  if (accepted(status)) {
    op.offset += total_length(piece);
    op.cursor.skip(total_length(piece));
  }
  return status;
}

Status Connection::post_staged_fragment(FragmentedOp& op) noexcept {
  Iov piece;
  (void)op.cursor.peek(op.cursor.left(), {&piece, 1});
  const size_t length =
      std::min(piece.length, caps().limit(Transfer::kAm, Layout::kBcopy) - sizeof(wire::Request));
  if (piece.lkey == GpuStage::kGpuKey) {
    piece.data = stage_->read(piece, length);
    if (piece.data == nullptr) return endpoint_->fail(Status::kIoError, stage_->failure());
  }
  piece.length = length;
  const Status status = client_.put(Layout::kBcopy, {&piece, 1}, op.offset, *op.key, nullptr);
  if (accepted(status)) {
    op.offset += length;
    op.cursor.skip(length);
  }
  return status;
}

Status Connection::post_message_fragment(FragmentedOp& op) noexcept {
  std::array<std::byte, wire::kMaxHeader> bytes;
  const Iov header{bytes.data(), sizeof(wire::Fragment) + op.header_length};
  store(bytes.data(), wire::sealed(wire::Fragment{op.total, op.offset, op.id, 0}));
  std::copy_n(op.header.data(), op.header_length, bytes.data() + sizeof(wire::Fragment));

  const Layout layout = carrier(op.layout);
  std::array<Iov, kMaxIov> entries;
  const IovList piece =
      next_piece(op, Transfer::kAm, layout, caps().limit(Transfer::kAm, layout) - header.length, entries);
  const Status status = native::send(*endpoint_, layout, wire::kFragmentId, header, piece, op.completion);
  if (accepted(status)) {
    op.offset += std::exchange(op.header_length, 0) + total_length(piece);
    op.cursor.skip(total_length(piece));
  }
  return status;
}

unsigned Connection::advance() noexcept {
  if (stage_ != nullptr && !stage_->drain()) (void)endpoint_->fail(Status::kIoError, stage_->failure());
  unsigned events = server_.owing() ? server_.reply() : 0;
  loop_.advance();
  if (fragmented_) {
    const Status status = run(*fragmented_, events);
    if (status != Status::kNoResource) {
      Completion* completion = fragmented_->completion;
      fragmented_.reset();
      release(completion, status);
    }
  }
  if (failed(endpoint_->status())) client_.abort();
  return events;
}

}  // namespace uctool
