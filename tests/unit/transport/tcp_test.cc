#include <gmock/gmock.h>
#include <poll.h>
#include <rapidcheck.h>
#include <sys/socket.h>

#include <chrono>

#include "transport/tcp/handshake.h"
#include "transport/tcp/send_queue.h"
#include "transport/tcp/tcp.h"

namespace uctool::tcp {
namespace {

using Bytes = std::vector<std::byte>;
using testing::HasSubstr;

size_t below(size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); }

Bytes pattern(size_t length, size_t seed) {
  Bytes bytes(length);
  for (size_t i = 0; i < length; ++i) bytes[i] = static_cast<std::byte>((i + seed) % 251 + 1);
  return bytes;
}

/// Writes the frames that it hears of again, so a faithful parse gives back the stream.
struct Scribe {
  Bytes stream;
  std::vector<size_t> header_bytes;
  Range rest;

  bool write(uint8_t code, const Range& range) {
    std::array<std::byte, kAccessHeader> header;
    const std::byte* end =
        code == kPut || code == kGet
            ? write_access(header.data(), static_cast<Code>(code), range.length, range.token, range.offset)
            : write_head(header.data(), code, range.length);
    for (const std::byte* at = header.data(); at != end; ++at) {
      header_bytes.push_back(stream.size());
      stream.push_back(*at);
    }
    return true;
  }
  bool piece(uint8_t code, const Range& range, const std::byte* data, size_t length) {
    if (rest.length == 0 || rest.length != range.length || rest.offset != range.offset) write(code, range);
    rest = {range.token, range.offset + length, range.length - length};
    stream.insert(stream.end(), data, data + length);
    return true;
  }
  bool on_message(AmId id, const std::byte* data, size_t length) {
    return piece(id, {0, 0, length}, data, length);
  }
  bool on_put(const Range& range, const std::byte* data, size_t length) {
    return piece(kPut, range, data, length);
  }
  bool on_data(const Range& range, const std::byte* data, size_t length) {
    return piece(kData, range, data, length);
  }
  bool on_get(const Range& range) { return write(kGet, range); }
  bool on_signal(Code code) { return write(code, {}); }
};

Scribe random_frames() {
  Scribe scribe;
  for (size_t frames = 1 + below(12); frames != 0; --frames) {
    const Bytes payload = pattern(below(3) * below(100), frames);
    const Range range{*rc::gen::arbitrary<uint64_t>(), below(1 << 30), payload.size()};
    const size_t kind = below(5);
    if (kind == 0) scribe.on_message(static_cast<AmId>(below(kAmIds)), payload.data(), payload.size());
    if (kind == 1) scribe.on_put(range, payload.data(), payload.size());
    if (kind == 2) scribe.on_data({0, 0, payload.size()}, payload.data(), payload.size());
    if (kind == 3) scribe.on_get(range);
    if (kind == 4) scribe.on_signal(*rc::gen::element(kFlush, kDone, kRefusal, kPad));
  }
  return scribe;
}

Bytes parse_in_pieces(const Bytes& stream, FrameParser& parser) {
  Scribe scribe;
  for (size_t used = 0, arrived = 0; arrived != stream.size();) {
    arrived = std::min(stream.size(), arrived + 1 + below(60));
    const Bytes offered(stream.data() + used, stream.data() + arrived);  // A sanitizer sees reads past it.
    used += parser.parse(offered.data(), offered.size(), scribe);
  }
  return scribe.stream;
}

TEST(TcpFrames, SurviveAnySplit) {
  EXPECT_TRUE(rc::check([] {
    const Bytes stream = random_frames().stream;
    FrameParser parser;
    RC_ASSERT(parse_in_pieces(stream, parser) == stream);
    RC_ASSERT(parser.damage() == nullptr);
  }));
}

TEST(TcpFrames, ADamagedHeaderIsReportedAndNeverActedOn) {
  EXPECT_TRUE(rc::check([] {
    const Scribe frames = random_frames();
    for (int trial = 0; trial < 10; ++trial) {
      Bytes stream = frames.stream;
      const size_t at = frames.header_bytes[below(frames.header_bytes.size())];
      stream[at] ^= static_cast<std::byte>(1 + below(255));
      FrameParser parser;
      const Bytes heard = parse_in_pieces(stream, parser);
      RC_ASSERT(parser.damage() != nullptr);
      RC_ASSERT(heard.size() <= at && std::equal(heard.begin(), heard.end(), stream.begin()));
    }
  }));
}

TEST(TcpSendQueue, KeepsOrderWhateverTheSocketTakes) {
  EXPECT_TRUE(rc::check([] {
    SendQueue queue;
    Bytes source = pattern(50'000, 0);
    Bytes wanted;
    Bytes sent;
    Completion completion;
    for (size_t steps = below(60); steps != 0 || !queue.empty(); steps -= steps != 0 ? 1 : 0) {
      const Iov iov{source.data() + below(100), below(3) * below(20'000)};
      if (steps != 0 && queue.fits(iov.length + 1, 1)) {
        *queue.append(1) = wanted.emplace_back();
        const bool lends = below(2) == 0 && accepted(hold(&completion));
        lends ? queue.lend(iov, &completion) : copy_bytes(queue.append(iov.length), iov.data, iov.length);
        wanted.insert(wanted.end(), iov.data, iov.data + iov.length);
      }
      std::array<iovec, 5> entries;
      const size_t before = sent.size();
      const size_t room = below(30'000) + (steps == 0 ? 1000 : 0);
      for (const iovec& entry : queue.peek(entries, {})) {
        const auto* data = static_cast<const std::byte*>(entry.iov_base);
        sent.insert(sent.end(), data, data + std::min(entry.iov_len, before + room - sent.size()));
      }
      queue.consume(sent.size() - before);
      queue.release_sent();
    }
    RC_ASSERT(sent == wanted && completion.count == 0);
  }));
}

/// Two interfaces on loopback, in one thread.
class Tcp : public testing::Test {
 protected:
  static constexpr size_t kLarge = 8 << 20;  // More than the sockets hold.

  static std::unique_ptr<Iface> open(const char* coalesce = "y", const char* only_peer = "") {
    IfaceConfig config;
    config.transport = "tcp";
    config.max_endpoints = 4;
    config.path.only_peer = only_peer;
    config.settings.given["tcp.coalesce"] = coalesce;
    return kTcpTransport.open(config);
  }

  void create(const char* coalesce = "y") {
    near_ = open(coalesce);
    far_ = open(coalesce);
    initiator_ = near_->create_endpoint();
    target_ = far_->create_endpoint();
    local_.emplace(*near_, kLarge, Access::kLocal);
    remote_.emplace(*far_, kLarge, Access::kReadWrite);
    key_ = near_->unpack(remote_->pack());
  }
  void join() {
    target_->connect(initiator_->address());
    initiator_->connect(target_->address());
    ASSERT_EQ(flush(), Status::kOk);
  }
  void start(const char* coalesce = "y") {
    create(coalesce);
    join();
  }

  template <class Done>
  void wait(Done done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!done()) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      near_->progress();
      far_->progress();
    }
  }
  Status flush() {
    Status status = Status::kInProgress;
    wait([&] { return (status = initiator_->flush(nullptr)) != Status::kInProgress; });
    return status;
  }
  Status put(uint64_t offset, const RemoteKey& key) {
    return initiator_->put_short(word_.data(), 8, offset, key);
  }
  Status get_all() { return initiator_->get_zcopy({{local_->iov(0, kLarge)}}, 0, key_, &done_); }

  /// A plain connection to the target's data port, which says `bytes`.
  Fd call_target(const void* bytes, size_t length) {
    const Place place = from_blob<Address>(target_->address()).place;
    int error = 0;
    Fd socket = Sockets({}).dial(&place, error);
    pollfd writable{socket.get(), POLLOUT, 0};
    EXPECT_EQ(poll(&writable, 1, 20'000), 1);
    EXPECT_EQ(send(socket.get(), bytes, length, MSG_NOSIGNAL), static_cast<ssize_t>(length));
    return socket;
  }
  /// Connects the target to a socket of the test's, which then says `bytes`.
  Fd pose_as_peer(const Bytes& bytes) {
    create();
    target_->connect(initiator_->address());
    Fd socket = call_target(from_blob<Address>(target_->address()).token.data(), sizeof(Token));
    EXPECT_EQ(send(socket.get(), bytes.data(), bytes.size(), 0), static_cast<ssize_t>(bytes.size()));
    return socket;
  }

  const Bytes word_ = pattern(8, 0);
  Completion done_;
  std::unique_ptr<Iface> near_, far_;
  std::optional<Region> local_, remote_;
  std::unique_ptr<Endpoint> initiator_, target_;
  RemoteKey key_;
};

TEST_F(Tcp, AnEndpointReachesItself) {
  create();
  const Region own(*near_, 64, Access::kReadWrite);
  initiator_->connect(initiator_->address());
  ASSERT_EQ(put(0, near_->unpack(own.pack())), Status::kOk);
  ASSERT_EQ(flush(), Status::kOk);
  EXPECT_EQ(Bytes(own.data(), own.data() + 8), word_);
}

TEST_F(Tcp, EitherEndMayDial) {
  for (int i = 0; i < 8; ++i) {
    create();
    const Blob first = initiator_->address();
    initiator_->connect(target_->address());
    target_->connect(first);
    ASSERT_EQ(put(0, key_), Status::kOk);
    ASSERT_EQ(flush(), Status::kOk);
    EXPECT_EQ(Bytes(remote_->data(), remote_->data() + 8), word_);
    initiator_ = nullptr;
    target_ = nullptr;
    local_.reset();
    remote_.reset();
  }
}

TEST_F(Tcp, StrangersDoNotBlockTheRun) {
  create();
  target_->connect(initiator_->address());
  std::vector<Fd> strangers;
  const Bytes junk = pattern(100, 0);
  for (size_t i = 0; i < 120; ++i) {
    strangers.push_back(
        call_target(junk.data(), i < 20 ? junk.size() : i % 2));  // Junk, silence, or a start.
    far_->progress();
  }
  initiator_->connect(target_->address());
  EXPECT_EQ(flush(), Status::kOk);
  EXPECT_GE(far_->counters()["tcp.strangers"], 20U);
}

TEST_F(Tcp, AnEndThatDistrustsItsPeerNeverDials) {
  Sockets bystander({});
  const Fd port = bystander.listen();
  const auto iface = open("y", "127.0.0.1");
  const auto endpoint = iface->create_endpoint();
  (void)endpoint->address();
  endpoint->connect(to_blob(Address{bystander.own(), 1, 1, {~uint64_t{0}, 0}}));
  iface->progress();
  pollfd called{port.get(), POLLIN, 0};
  EXPECT_EQ(poll(&called, 1, 50), 0);
}

TEST_F(Tcp, RefusesRightsAndServesNothingAfter) {
  start();
  const Region read_only(*far_, 64, Access::kRead);
  ASSERT_EQ(put(0, near_->unpack(read_only.pack())), Status::kOk);
  ASSERT_EQ(put(0, key_), Status::kOk);
  EXPECT_EQ(flush(), Status::kRemoteAccess);
  EXPECT_EQ(load<uint64_t>(read_only.data()) | load<uint64_t>(remote_->data()), 0U);
}

TEST_F(Tcp, RefusesBounds) {
  start();
  ASSERT_EQ(put(kLarge - 7, key_), Status::kOk);
  EXPECT_EQ(flush(), Status::kRemoteAccess);
  EXPECT_EQ(load<uint64_t>(remote_->data() + kLarge - 8), 0U);
}

TEST_F(Tcp, RefusesAWrongKey) {
  start();
  key_.token ^= uint64_t{1} << 40;
  ASSERT_EQ(get_all(), Status::kInProgress);
  wait([&] { return done_.count == 0; });
  EXPECT_EQ(done_.status, Status::kRemoteAccess);
}

TEST_F(Tcp, ABufferMayGoInTheMiddleOfAGet) {
  start();
  remote_->data()[0] = std::byte{1};
  ASSERT_EQ(get_all(), Status::kInProgress);
  wait([&] { return local_->data()[0] == std::byte{1}; });
  remote_.reset();
  wait([&] { return done_.count == 0; });
  EXPECT_EQ(done_.status, Status::kRemoteAccess);
}

TEST_F(Tcp, ABufferMayGoInTheMiddleOfAPut) {
  start();
  local_->data()[0] = std::byte{1};
  ASSERT_EQ(initiator_->put_zcopy({{local_->iov(0, kLarge)}}, 0, key_, nullptr), Status::kInProgress);
  wait([&] { return remote_->data()[0] == std::byte{1}; });
  remote_.reset();
  EXPECT_EQ(flush(), Status::kRemoteAccess);
}

TEST_F(Tcp, AFenceKeepsAPutBehindAGet) {
  start();
  ASSERT_EQ(get_all(), Status::kInProgress);
  initiator_->fence();
  wait([&] { return put(kLarge - 8, key_) == Status::kOk; });
  ASSERT_EQ(flush(), Status::kOk);
  EXPECT_EQ(load<uint64_t>(local_->data() + kLarge - 8), 0U);
  EXPECT_EQ(load<uint64_t>(remote_->data() + kLarge - 8), load<uint64_t>(word_.data()));
}

TEST_F(Tcp, ABatchSharesOneCallAndALonePostLeavesAtOnce) {
  start();
  const uint64_t calls = near_->counters()["tcp.send_calls"];
  const uint64_t answers = far_->counters()["tcp.send_calls"];
  {
    const Batch batch(*initiator_);
    for (size_t i = 0; i < 100; ++i)
      ASSERT_EQ(initiator_->get_bcopy(local_->data() + i * 8, 8, 0, key_, &done_), Status::kInProgress);
  }
  wait([&] { return done_.count == 0; });
  EXPECT_EQ(far_->counters()["tcp.send_calls"], answers + 1);
  ASSERT_EQ(put(0, key_), Status::kOk);
  EXPECT_EQ(near_->counters()["tcp.send_calls"], calls + 2);
}

TEST_F(Tcp, ALostPeerEndsWhatIsOutstanding) {
  start();
  ASSERT_EQ(get_all(), Status::kInProgress);
  target_ = nullptr;
  wait([&] { return done_.count == 0; });
  EXPECT_EQ(done_.status, Status::kPeerLost);
}

TEST_F(Tcp, ADamagedHeaderFailsTheEndpoint) {
  Bytes frame(kAccessHeader + 8);
  write_access(frame.data(), kPut, 8, 1, 0);
  frame[sizeof(Head) + 8] ^= std::byte{8};
  const Fd socket = pose_as_peer(frame);
  wait([&] { return failed(target_->status()); });
  EXPECT_EQ(target_->status(), Status::kCorrupt);
  EXPECT_THAT(target_->failure(), HasSubstr("key and offset fail their check"));
}

TEST_F(Tcp, BytesThatNoGetAskedForFailTheEndpoint) {
  Bytes frame(sizeof(Head) + 8);
  write_head(frame.data(), kData, 1 << 20);
  const Fd socket = pose_as_peer(frame);
  wait([&] { return failed(target_->status()); });
  EXPECT_THAT(target_->failure(), HasSubstr("no get asked for"));
}

}  // namespace
}  // namespace uctool::tcp
