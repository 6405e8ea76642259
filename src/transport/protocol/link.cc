#include "transport/protocol/link.h"

#include "transport/memory/gpu_stage.h"
#include "transport/protocol/native.h"
#include "transport/protocol/worker.h"

namespace uctool {
namespace {

/// A place in a peer's memory as the device needs it: under the key of its chunk, if there are chunks.
struct Place {
  const RemoteKey& key;
  uint64_t offset;
  uint64_t room;  ///< Up to the next edge.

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

Link::Link(Worker& worker)
    : worker_(worker),
      regions_(worker.iface().regions()),
      endpoint_(worker.iface().create_endpoint()),
      stage_(worker.iface().stage()),
      loop_(*endpoint_),
      client_(*endpoint_, stage_),
      server_(*endpoint_, regions_, stage_) {
  worker_.links_.at(endpoint_->index()) = this;
}

Link::~Link() {
  worker_.links_[endpoint_->index()] = nullptr;
  std::erase(worker_.awake_, this);
}

void Link::wake() noexcept {
  if (!std::exchange(awake_, true)) worker_.awake_.push_back(this);
}

/// Whether every emulated operation has taken effect.
bool Link::settle() noexcept {
  const bool settled = client_.settle() && !loop_.busy();
  if (!settled) wake();
  return settled;
}

/// kOk if a new operation may start. The endpoint's fence cannot see emulated operations, nor fragments
/// that are yet to be posted, so it is put off until there are none.
inline Status Link::admit() noexcept {
  if (failed(endpoint_->status())) return endpoint_->status();
  if (job_) return Status::kNoResource;
  if (fence_owed_) {
    if (!settle()) return Status::kNoResource;
    endpoint_->fence();
    fence_owed_ = false;
  }
  return Status::kOk;
}

bool Link::single(Transfer transfer, Layout layout, IovList iov, size_t extra) const noexcept {
  return direct(transfer, layout, extra + total_length(iov)) &&
         iov.size() <= native::max_iov(caps(), transfer, layout);
}

/// The layout for messages that start with a protocol header: the wanted one if that leaves room for data.
Layout Link::carrier(Layout wanted) const noexcept {
  return caps().limit(Transfer::kAm, wanted) > wire::kMaxHeader ? wanted : Layout::kBcopy;
}

bool Link::native(Transfer transfer, Layout layout, size_t size) const noexcept {
  if (transfer != Transfer::kAm) return caps().native(transfer, layout);
  return direct(transfer, layout, size) || carrier(layout) == layout;
}

Status Link::put(Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
                 Completion* completion) noexcept {
  if (!exists(Transfer::kPut, layout) || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  if (single(Transfer::kPut, layout, iov, 0))
    return native::put(*endpoint_, layout, iov, offset, key, completion);
  return start({Transfer::kPut, layout, IovCursor(iov), offset, &key, completion});
}

Status Link::get(Layout layout, IovList iov, uint64_t offset, const RemoteKey& key,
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

Status Link::send(Layout layout, AmId id, Iov header, IovList iov, Completion* completion) noexcept {
  if (id >= kUserAmIds || header.length > kMaxHeader || iov.size() > kMaxIov) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  if (single(Transfer::kAm, layout, iov, header.length)) {
    return native::send(*endpoint_, layout, id, header, iov, completion);
  }
  const size_t total = header.length + total_length(iov);
  Job job{Transfer::kAm, layout, IovCursor(iov), 0, nullptr, completion, id, total, header.length};
  std::copy_n(header.data, header.length, job.header.data());
  return start(job);
}

Status Link::atomic(const Atomic& atomic, uint64_t offset, const RemoteKey& key, uint64_t* result,
                    Completion* completion) noexcept {
  if (!atomic.fits(key.base + offset)) return Status::kInvalid;
  if (const Status status = admit(); status != Status::kOk) return status;
  const Place word = Place::of(key, offset);
  if (caps().native(atomic.op, atomic.bytes))
    return endpoint_->atomic(atomic, word.offset, word.key, result, completion);
  wake();
  // All atomics on a word go to the target's NIC, or all go to its CPU.
  if (caps().native(AtomicOp::kCswap, 8))
    return loop_.start(atomic, word.offset, word.key, result, completion);
  return client_.atomic(atomic, offset, key, result, completion);
}

Status Link::flush(Completion* completion) noexcept {
  if (failed(endpoint_->status())) return endpoint_->status();
  if (!job_ && settle()) return endpoint_->flush(completion);
  return completion != nullptr ? Status::kNoResource : Status::kInProgress;
}

Status Link::start(const Job& job) noexcept {
  const uint32_t held = job.completion != nullptr ? job.completion->count : 0;
  if (stage_ != nullptr) stage_->forget();
  unsigned posted = 0;
  const Status status = run(job_.emplace(job), posted);
  if (posted != 0 && !accepted(status)) {
    wake();  // Even after a failure: the fragments that did go must end inside progress().
    return hold(job.completion);
  }
  job_.reset();
  const bool unfinished =
      job.completion != nullptr ? job.completion->count != held : job.layout >= Layout::kBcopy;
  return accepted(status) && unfinished ? Status::kInProgress : status;
}

Status Link::run(Job& job, unsigned& posted) noexcept {
  const Batch batch(*endpoint_);
  do {
    if (const Status status = post_fragment(job); !accepted(status)) return status;
    ++posted;
  } while (job.cursor.left() != 0);
  return Status::kOk;
}

IovList Link::next_piece(const Job& job, Transfer via, Layout layout, size_t max_bytes,
                         std::array<Iov, kMaxIov>& entries) const noexcept {
  const IovList piece = job.cursor.peek(max_bytes, {entries.data(), native::max_iov(caps(), via, layout)});
  if (layout != Layout::kZcopy || !regions_.chunked()) return piece;
  for (size_t i = 0; i < piece.size(); ++i) {
    const size_t wanted = entries[i].length;
    entries[i] = regions_.within_chunk(entries[i]);
    if (entries[i].length != wanted) return piece.first(i + 1);
  }
  return piece;
}

Status Link::post_fragment(Job& job) noexcept {
  if (job.transfer == Transfer::kAm) return post_message_fragment(job);
  const bool emulated = !caps().native(job.transfer, job.layout);
  if (emulated && stage_ != nullptr) return post_staged_fragment(job);
  const Transfer via = emulated ? Transfer::kAm : job.transfer;
  const Layout layout = emulated ? carrier(job.layout) : job.layout;
  std::array<Iov, kMaxIov> entries;
  const Place place = Place::of(*job.key, job.offset);
  const size_t limit = caps().limit(via, layout);
  const IovList piece = next_piece(
      job, via, layout, emulated ? limit - sizeof(wire::Request) : std::min(limit, place.room), entries);
  const Status status = emulated ? client_.put(layout, piece, job.offset, *job.key, job.completion)
                        : via == Transfer::kPut
                            ? native::put(*endpoint_, layout, piece, place.offset, place.key, job.completion)
                            : native::get(*endpoint_, layout, piece, place.offset, place.key, job.completion);
  if (accepted(status)) {
    job.offset += total_length(piece);
    job.cursor.skip(total_length(piece));
  }
  return status;
}

Status Link::post_staged_fragment(Job& job) noexcept {
  Iov piece;
  (void)job.cursor.peek(job.cursor.left(), {&piece, 1});
  const size_t length =
      std::min(piece.length, caps().limit(Transfer::kAm, Layout::kBcopy) - sizeof(wire::Request));
  if (piece.lkey == GpuStage::kGpuKey) {
    piece.data = stage_->read(piece, length);
    if (piece.data == nullptr) return endpoint_->fail(Status::kIoError, stage_->failure());
  }
  piece.length = length;
  const Status status = client_.put(Layout::kBcopy, {&piece, 1}, job.offset, *job.key, nullptr);
  if (accepted(status)) {
    job.offset += length;
    job.cursor.skip(length);
  }
  return status;
}

Status Link::post_message_fragment(Job& job) noexcept {
  std::array<std::byte, wire::kMaxHeader> bytes;
  const Iov header{bytes.data(), sizeof(wire::Fragment) + job.header_length};
  store(bytes.data(), wire::sealed(wire::Fragment{job.total, job.offset, job.id, 0}));
  std::copy_n(job.header.data(), job.header_length, bytes.data() + sizeof(wire::Fragment));

  const Layout layout = carrier(job.layout);
  std::array<Iov, kMaxIov> entries;
  const IovList piece =
      next_piece(job, Transfer::kAm, layout, caps().limit(Transfer::kAm, layout) - header.length, entries);
  const Status status = native::send(*endpoint_, layout, wire::kFragmentId, header, piece, job.completion);
  if (accepted(status)) {
    job.offset += std::exchange(job.header_length, 0) + total_length(piece);
    job.cursor.skip(total_length(piece));
  }
  return status;
}

unsigned Link::advance() noexcept {
  if (stage_ != nullptr && !stage_->drain()) (void)endpoint_->fail(Status::kIoError, stage_->failure());
  unsigned events = server_.owing() ? server_.reply() : 0;
  loop_.advance();
  if (job_) {
    const Status status = run(*job_, events);
    if (status != Status::kNoResource) {
      Completion* completion = job_->completion;
      job_.reset();
      release(completion, status);
    }
  }
  if (failed(endpoint_->status())) client_.abort();
  return events;
}

}  // namespace uctool
