#include "bench/verify/remote_buffer.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // Has XXH3_64bits() use the CPU's widest vectors.
#endif

#include "bench/run/job_fields.h"

namespace uctool {

UCTOOL_FIELDS(HeapSweep, layout, op, seed, number, count)

namespace {

/// The most that either end works through between looks at the control channel.
constexpr size_t kPiece = 16 << 20;
constexpr size_t kMaxRead = 4096;

struct Map {
  static constexpr const char* kName = "map";
  using Reply = std::pair<uint64_t, Blob>;
  uint64_t size = 0;
  Access access = Access::kLocal;
};
UCTOOL_FIELDS(Map, size, access)

struct Unmap {
  static constexpr const char* kName = "unmap";
  using Reply = Done;
  uint64_t handle = 0;
};
UCTOOL_FIELDS(Unmap, handle)

struct Paint {
  static constexpr const char* kName = "paint";
  using Reply = Done;
  uint64_t handle = 0;
  uint64_t key = 0;
};
UCTOOL_FIELDS(Paint, handle, key)

struct Fill {
  static constexpr const char* kName = "fill";
  using Reply = Done;
  uint64_t handle = 0;
  HeapSweep round;
};
UCTOOL_FIELDS(Fill, handle, round)

/// Replies with a range's digest, and with its bytes too if `read`.
struct Inspect {
  static constexpr const char* kName = "inspect";
  using Reply = std::pair<uint64_t, Blob>;
  uint64_t handle = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  bool read = false;
};
UCTOOL_FIELDS(Inspect, handle, offset, length, read)

}  // namespace

void paint(Session& session, std::byte* data, size_t length, uint64_t key) {
  for (size_t at = 0; at < length; at += kPiece) {
    if (at != 0) session.keep_alive();
    fill_pattern(data + at, std::min(kPiece, length - at), key, at);
  }
}

void paint(Session& session, const Buffer& buffer, uint64_t key) {
  paint(session, buffer.host(), buffer.size(), key);
  for (size_t at = 0; at < buffer.size(); at += kPiece) {
    if (at != 0) session.keep_alive();
    buffer.publish(at, std::min(kPiece, buffer.size() - at));
  }
}

RemoteBuffer::RemoteBuffer(Peer& peer, uint64_t size, Access access) : peer_(peer), size_(size) {
  const auto [handle, packed] = call(peer, Map{size, access});
  handle_ = handle;
  const std::jthread heartbeats = peer.session().heartbeat_thread_for(size);  // On shm this maps it all.
  key_ = peer.session().iface().unpack(packed);
}

RemoteBuffer::~RemoteBuffer() {
  key_.attachment.reset();  // GPU memory must not be freed while another process has it mapped.
  // After a failure operations may still be in flight, and the buffer goes with the session.
  if (std::uncaught_exceptions() == 0) peer_.tell(Unmap::kName, Unmap{handle_});
}

void RemoteBuffer::paint(uint64_t key) { unfinished_.push_back(ask(peer_, Paint{handle_, key})); }
void RemoteBuffer::fill(const HeapSweep& round) { unfinished_.push_back(ask(peer_, Fill{handle_, round})); }

void RemoteBuffer::settle() {
  for (const Peer::Ticket ticket : std::exchange(unfinished_, {})) peer_.await(ticket);
}

std::optional<Mismatch> RemoteBuffer::compare(const std::byte* image) {
  settle();
  const auto same = [&](uint64_t offset, uint64_t length) {
    const Peer::Ticket ticket = ask(peer_, Inspect{handle_, offset, length, false});
    const uint64_t digest = XXH3_64bits(image + offset, length);
    return await<Inspect>(peer_, ticket).first == digest;
  };
  for (uint64_t offset = 0; offset < size_; offset += kPiece) {
    uint64_t length = std::min(kPiece, size_ - offset);
    if (same(offset, length)) continue;
    while (length > kMaxRead) {
      const uint64_t half = length / 2;
      const bool in_second = same(offset, half);
      offset += in_second ? half : 0;
      length = in_second ? length - half : half;
    }
    Blob found = call(peer_, Inspect{handle_, offset, length, true}).second;
    found.resize(length);
    Mismatch mismatch =
        compare_bytes(image + offset, reinterpret_cast<const std::byte*>(found.data()), length)
            .value_or(Mismatch{});
    mismatch.offset += offset;
    return mismatch;
  }
  return std::nullopt;
}

BufferHost::BufferHost(Session& session) {
  serve<Map>(session, [this, &session](Peer&, const Map& request) {
    std::unique_ptr<Region> made(new Region(session.allocate(request.size, request.access)));
    const Blob key = made->pack();
    regions_[next_handle_] = std::move(made);
    return Map::Reply{next_handle_++, key};
  });
  serve<Unmap>(session, [this, &session](Peer&, const Unmap& request) {
    const std::jthread heartbeats = session.heartbeat_thread_for(region(request.handle)->size());
    regions_.erase(request.handle);
  });
  serve<Paint>(session, [this, &session](Peer&, const Paint& request) {
    const auto held = region(request.handle);  // An unmap may come in meanwhile.
    paint(session, held->buffer(), request.key);
  });
  serve<Fill>(session, [this, &session](Peer&, const Fill& request) {
    const Region& buffer = *region(request.handle);
    request.round.require_fit(buffer.size());
    const std::jthread heartbeats = session.heartbeat_thread_for(request.round.layout.bank_bytes());
    request.round.fill(buffer.buffer());
  });
  serve<Inspect>(session, [this](Peer&, const Inspect& request) {
    const Region& buffer = *region(request.handle);
    if (!within(request.offset, request.length, buffer.size()) ||
        request.length > (request.read ? kMaxRead : kPiece)) {
      throw Error(Fault::kBroke, "a request does not fit its buffer");
    }
    buffer.buffer().refresh(request.offset, request.length);
    const auto* bytes = reinterpret_cast<const uint8_t*>(buffer.buffer().host() + request.offset);
    return Inspect::Reply{XXH3_64bits(bytes, request.length),
                          Blob(bytes, bytes + (request.read ? request.length : 0))};
  });
}

std::shared_ptr<const Region> BufferHost::region(uint64_t handle) const {
  const auto found = regions_.find(handle);
  if (found == regions_.end()) throw Error(Fault::kBroke, "a request names a buffer that is not mapped");
  return found->second;
}

}  // namespace uctool
