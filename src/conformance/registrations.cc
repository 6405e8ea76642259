#include <fmt/core.h>

#include "conformance/bodies.h"

// These run on an endpoint that is connected to itself, so that both buffers are at hand.
namespace uctool::conformance {
namespace {

/// A source and a target that are registered afresh, in part or whole, for each transfer.
struct BufferPair {
  BufferPair(Fixture& fixture, size_t size)
      : fixture(fixture),
        source(fixture.iface().allocate(size, Access::kLocal)),
        target(fixture.iface().allocate(size, Access::kReadWrite)) {}

  /// Puts a fresh pattern into a range, and gets another back.
  void exchange(size_t offset, size_t length, const std::string& when) {
    Session& session = fixture.session();
    const Registration near = fixture.iface().register_buffer(source, offset, length, Access::kLocal);
    const Registration far = fixture.iface().register_buffer(target, offset, length, Access::kReadWrite);
    const RemoteKey key = fixture.iface().unpack(far.pack());
    const Iov iov = near.iov(0, length);
    for (const bool put : {true, false}) {
      const uint64_t pattern = fixture.random().next();
      const auto post = put ? &Connection::put : &Connection::get;
      const Buffer& from = put ? source : target;
      const Buffer& to = put ? target : source;
      fill_pattern(from.host() + offset, length, pattern);
      from.publish(offset, length);
      session.post([&] { return (fixture.connection().*post)(Layout::kZcopy, {&iov, 1}, 0, key, nullptr); });
      session.flush(fixture.peer());
      to.refresh(offset, length);
      if (const auto mismatch = check_pattern(to.host() + offset, length, pattern))
        throw mismatch->error(fmt::format("a {} {}", put ? "put" : "get", when));
    }
  }

  Fixture& fixture;
  Buffer source;
  Buffer target;
};

}  // namespace

void remap(Fixture& fixture) {
  BufferPair buffers(fixture, 16 * kPage);
  buffers.exchange(0, buffers.source.size(), "before any remapping");
  for (Buffer* buffer : {&buffers.target, &buffers.source, &buffers.target}) {
    const std::byte* address = buffer->data();
    buffer->remap();
    require(buffer->data() == address, "the buffer was mapped again at another address");
    buffers.exchange(0, buffer->size(), "after a buffer was unmapped and mapped again");
  }
}

void cached_ranges(Fixture& fixture) {
  constexpr size_t kPages = 64;
  BufferPair buffers(fixture, kPages * kPage);
  const auto exchange = [&](size_t offset, size_t length) {
    buffers.exchange(offset, length, fmt::format("of {} bytes registered at {}", length, offset));
  };
  exchange(0, 2 * kPage);
  exchange(0, 2 * kPage);       // The same again.
  exchange(kPage, 3 * kPage);   // An overlap.
  exchange(kPage + 1, 100);     // Inside.
  exchange(0, kPages * kPage);  // More than the cache keeps.
  for (int i = 0; i < 32; ++i)
    exchange(fixture.random().below((kPages - 8) * kPage), 1 + fixture.random().below(8 * kPage));
}

void lazy_memheap(Fixture& fixture, std::string_view family) {
  require(fixture.iface().allocate(64 * kPage, Access::kReadWrite).resident_bytes() == 0,
          "the pages of a buffer were touched as it was mapped");
  for (const bool blocking : {false, true}) memheap(fixture, family, blocking);
}

}  // namespace uctool::conformance
