#include <fmt/core.h>

#include <set>

#include "bench/workloads/op_spec.h"
#include "conformance/bodies.h"
#include "conformance/modelled_buffers.h"

namespace uctool::conformance {
namespace {

constexpr size_t kGuard = 64;
constexpr size_t kRandomSizes = 8;
/// Sizes around a transport's limit are tested only up to this. A port's largest message is far above it.
constexpr size_t kHighestLimit = 4 << 20;

std::set<size_t> ladder_sizes(Fixture& fixture, Transfer transfer, Layout layout) {
  const Caps& caps = fixture.connection().caps();
  const size_t top = layout <= Layout::kShortIov ? 8 << 10 : fixture.pick(1 << 20, 64 << 10);
  std::vector<size_t> edges = {1, 4, 8, 16, 32, 64, 128, 4096, top, fixture.route().path.ends[0].mtu};
  // What a transport lacks goes in messages, after a header, and what is too long goes in fragments.
  for (const size_t limit : {caps.limit(transfer, layout), caps.limit(Transfer::kAm, layout),
                             caps.limit(Transfer::kAm, Layout::kBcopy)}) {
    if (limit <= kHighestLimit) edges.insert(edges.end(), {limit, 2 * limit});
    if (limit <= kHighestLimit && limit > wire::kMaxHeader && !caps.native(transfer, layout))
      edges.push_back(limit - (transfer == Transfer::kGet ? sizeof(wire::Reply) : sizeof(wire::Request)));
  }
  std::set<size_t> sizes;
  for (const size_t edge : edges) {
    if (edge != 0) sizes.insert({edge - 1, edge, edge + 1});
  }
  for (size_t i = 0; i < kRandomSizes; ++i)
    sizes.insert(fixture.random().below(top >> fixture.random().below(8)));
  return sizes;
}

/// Cuts a range into a scatter list at random.
std::vector<Iov> cut(Iov whole, size_t entries, Random& random) {
  std::vector<Iov> pieces;
  for (size_t left = entries; left > 0; --left) {
    const size_t length = left == 1 ? whole.length : random.below(whole.length + 1);
    pieces.push_back({whole.data, length, whole.lkey});
    whole.data += length;
    whole.length -= length;
  }
  return pieces;
}

/// How a ladder's operations, one of each size, are posted.
struct Style {
  size_t local_skew;
  size_t remote_skew;
  size_t entries;
  bool with_completion;  ///< Without one, a flush ends the operation.
};
constexpr Style kStyles[] = {{1, 3, 1, true}, {0, 0, kMaxIov, false}};

class Ladder {
 public:
  Ladder(Fixture& fixture, Transfer transfer, Layout layout)
      : fixture_(fixture), transfer_(transfer), layout_(layout) {
    for (const size_t size : ladder_sizes(fixture, transfer, layout)) {
      rungs_.emplace(bytes_, size);
      bytes_ += round_up(size + 2 * kGuard, kGuard);
    }
  }

  void climb_memory() {
    ModelledBuffers buffers(fixture_, fixture_.peer(), bytes_);
    for (const Style& style : kStyles) {
      for (const auto& [slot, size] : rungs_) step(buffers, style, slot + kGuard, size);
      fixture_.session().flush(fixture_.peer());
      buffers.verify([&](size_t& offset) { return blame(offset); });
    }
  }

  void climb_messages() {
    const Region source(fixture_.iface(), rungs_.rbegin()->second + kGuard, Access::kLocal);
    const uint64_t seed = fixture_.random().next();
    AmCounter::expect(fixture_.peer(), seed);
    MessageCount sent;
    for (const Style& style : kStyles) {
      for (const auto& [slot, size] : rungs_) {
        send(source.iov(style.local_skew, size), style, AmCounter::message_pattern(seed, 0, sent.messages));
        sent.add_checked(size);
      }
    }
    fixture_.node().receipts.sync(fixture_.peer());
    AmCounter::confirm(fixture_.peer(), {sent});
  }

 private:
  std::string describe(size_t size) const {
    return fmt::format("a {} {} of {} bytes", name(layout_), name(transfer_), size);
  }

  std::string blame(size_t& offset) const {
    const auto& [slot, size] = *std::prev(rungs_.upper_bound(offset));
    offset -= slot;
    return fmt::format("{} (its slot starts with a guard of {} bytes or a few more)", describe(size), kGuard);
  }

  /// Returns as soon as the contract lets the caller have the buffers back.
  template <class Post>
  void complete(const Style& style, size_t size, Post post) {
    Session& session = fixture_.session();
    session.stage = describe(size);
    Completion done;
    Status status = Status::kOk;
    session.post([&] { return status = post(style.with_completion ? &done : nullptr); });
    require(status == Status::kInProgress || done.count == 0, "a finished operation held its completion");
    if (status == Status::kInProgress)
      style.with_completion ? fixture_.await(done) : session.flush(fixture_.peer());
    session.stage.clear();
  }

  void step(ModelledBuffers& buffers, const Style& style, size_t start, size_t size) {
    const size_t here = start + style.local_skew;
    const size_t there = start + style.remote_skew;
    const std::vector<Iov> iov = cut(buffers.local(here, size), style.entries, fixture_.random());
    Connection& connection = fixture_.connection();
    if (transfer_ == Transfer::kPut) {
      buffers.note_put(here, there, size);
      complete(style, size,
               [&](Completion* done) { return connection.put(layout_, iov, there, buffers.key(), done); });
      buffers.overwrite(here, size);
    } else {
      buffers.note_get(there, here, size);
      complete(style, size,
               [&](Completion* done) { return connection.get(layout_, iov, there, buffers.key(), done); });
      buffers.verify_local([&](size_t& offset) { return blame(offset); });
    }
  }

  void send(Iov whole, const Style& style, uint64_t key) {
    const size_t wanted = layout_ == Layout::kShort   ? sizeof(uint64_t)
                          : layout_ == Layout::kZcopy ? whole.length % (Connection::kMaxHeader + 1)
                                                      : 0;
    const size_t header_length = std::min(wanted, whole.length);
    const Iov payload{whole.data, whole.length - header_length, whole.lkey};
    fill_pattern(payload.data, payload.length, key, header_length);
    const std::vector<Iov> iov = cut(payload, style.entries, fixture_.random());
    std::array<std::byte, Connection::kMaxHeader> header{};
    complete(style, whole.length, [&](Completion* done) {
      fill_pattern(header.data(), header_length, key);
      const Status status =
          fixture_.connection().send(layout_, kDataId, {header.data(), header_length}, iov, done);
      fill_pattern(header.data(), header_length, ~key);
      return status;
    });
    fill_pattern(payload.data, payload.length, ~key);
  }

  Fixture& fixture_;
  Transfer transfer_;
  Layout layout_;
  std::map<size_t, size_t> rungs_;  ///< The size of each, by the offset of its slot.
  size_t bytes_ = 0;
};

}  // namespace

void ladder(Fixture& fixture, Transfer transfer, Layout layout) {
  if (transfer == Transfer::kAm || layout != Layout::kZcopy)
    require_cpu_access(fixture.session(), fmt::format("a {} {}", name(layout), name(transfer)), "");
  Ladder steps(fixture, transfer, layout);
  transfer == Transfer::kAm ? steps.climb_messages() : steps.climb_memory();
}

void transfers(Fixture& fixture) {
  ladder(fixture, Transfer::kPut, Layout::kZcopy);
  ladder(fixture, Transfer::kGet, Layout::kZcopy);
}

}  // namespace uctool::conformance
