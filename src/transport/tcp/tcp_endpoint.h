#pragma once

#include <optional>

#include "transport/tcp/send_queue.h"
#include "transport/tcp/tcp_iface.h"

namespace uctool::tcp {

inline constexpr size_t kMaxShort = 256;
inline constexpr size_t kMaxBcopy = 16 << 10;
inline constexpr size_t kMaxAmHeader = 128;
/// From this size an entry of its own in sendmsg() costs less than a copy.
inline constexpr size_t kLendFrom = 6 << 10;

/// One socket, with requests and replies going both ways. It always reads, whatever it cannot yet write,
/// so two ends never wait for each other. Sending is in tcp_endpoint.cc, and receiving in tcp_receive.cc.
class TcpEndpoint final : public Endpoint {
 public:
  explicit TcpEndpoint(TcpIface& iface);
  ~TcpEndpoint() override;

  Blob address() const override;
  /// Only starts to connect. Posts are queued meanwhile, and flush() waits for the connection.
  void connect(const Blob& peer_address) override;

  Status put_short(const std::byte* data, size_t length, uint64_t offset,
                   const RemoteKey& key) noexcept override {
    if (length > kMaxShort) return Status::kInvalid;
    return post_copy(
        kAccessHeader + length, [&](std::byte * to) __attribute__((always_inline)) {
          copy_bytes(write_access(to, kPut, length, key.token, offset), data, length);
        });
  }
  Status put_bcopy(IovList iov, uint64_t offset, const RemoteKey& key) noexcept override {
    const size_t length = total_length(iov);
    if (length > kMaxBcopy) return Status::kInvalid;
    return post_copy(
        kAccessHeader + length, [&](std::byte * to) __attribute__((always_inline)) {
          gather(write_access(to, kPut, length, key.token, offset), iov);
        });
  }
  Status put_zcopy(IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept override;
  Status get_bcopy(std::byte* data, size_t length, uint64_t offset, const RemoteKey& key,
                   Completion* completion) noexcept override {
    const Iov iov{data, length};
    return length > kMaxBcopy ? Status::kInvalid : get_zcopy({&iov, 1}, offset, key, completion);
  }
  Status get_zcopy(IovList, uint64_t offset, const RemoteKey&, Completion*) noexcept override;

  Status am_short(AmId id, uint64_t header, const std::byte* data, size_t length) noexcept override {
    if (id >= kAmIds || length > kMaxShort - sizeof header) return Status::kInvalid;
    return post_copy(
        sizeof(Head) + sizeof header + length, [&](std::byte * to) __attribute__((always_inline)) {
          to = write_head(to, id, sizeof header + length);
          store(to, header);
          if (length != 0) copy_bytes(to + sizeof header, data, length);
        });
  }
  Status am_short_iov(AmId id, IovList iov) noexcept override { return post_message(id, iov, kMaxShort); }
  Status am_bcopy(AmId id, IovList iov) noexcept override { return post_message(id, iov, kMaxBcopy); }
  Status am_zcopy(AmId id, Iov header, IovList iov, Completion* completion) noexcept override;

  /// TCP orders everything but the target's reading for a get, so later posts wait for outstanding gets.
  void fence() noexcept override;
  Status flush(Completion* completion) noexcept override;
  void push() noexcept override;

 private:
  friend class TcpIface;
  friend class FrameParser;

  /// A get or a flush of this end's that has no answer yet.
  struct Awaited {
    IovCursor into;
    Completion* completion;
    bool get;
  };
  /// An answer that the queue has had no room for yet.
  struct Owed {
    Range range;
    Code last;  ///< kDone or kRefusal.
  };

  template <class Pack>
  [[gnu::always_inline]] Status post_copy(size_t bytes, Pack pack) noexcept {
    if (const Status status = admit(bytes, 0); status != Status::kOk) return status;
    pack(queue_.append(bytes));
    unconfirmed_ = true;
    posted();
    return Status::kOk;
  }
  [[gnu::always_inline]] Status post_message(AmId id, IovList iov, size_t limit) noexcept {
    const size_t length = total_length(iov);
    if (id >= kAmIds || length > limit) return Status::kInvalid;
    return post_copy(
        sizeof(Head) + length, [&](std::byte * to) __attribute__((always_inline)) {
          gather(write_head(to, id, length), iov);
        });
  }
  /// kOk if an operation may be queued now.
  [[gnu::always_inline]] Status admit(size_t bytes, size_t loans) noexcept {
    if (status() == Status::kOk && coalesce_ && !fenced_ && queue_.fits(bytes, loans)) [[likely]] {
      return Status::kOk;
    }
    return make_room(bytes, loans);
  }
  [[gnu::always_inline]] void posted() noexcept {
    if (!corked() || !coalesce_) push();
  }
  bool has_room(size_t bytes, size_t loans) const noexcept {
    return queue_.fits(bytes, loans) && (coalesce_ || queue_.empty());
  }
  Status make_room(size_t bytes, size_t loans) noexcept;
  Status post_loans(IovList iov, Completion* completion) noexcept;
  Status await(const Awaited& awaited) noexcept;
  /// Makes at most one system call, and returns whether the socket took anything.
  bool transmit() noexcept;
  unsigned answer() noexcept;
  bool queue_answer(const Owed& owed) noexcept;

  unsigned receive() noexcept;
  /// Reads with one system call, and returns how many bytes came.
  size_t read_once() noexcept;
  IovList landing_place(std::span<Iov> out) noexcept;
  void parse() noexcept;
  bool on_message(AmId id, const std::byte* data, size_t length) noexcept;
  bool on_put(const Range& rest, const std::byte* data, size_t length) noexcept;
  bool on_data(const Range& rest, const std::byte* data, size_t length) noexcept;
  bool on_get(const Range& range) noexcept;
  bool on_signal(Code code) noexcept;
  bool owe(const Range& range) noexcept;
  void refuse() noexcept;
  [[gnu::cold]] bool reject(const char* reason) noexcept;
  [[gnu::cold]] void on_closed(int error) noexcept;

  // What the interface calls.
  const Fd& socket() const noexcept { return socket_; }
  /// Takes epoll's events.
  void notify(uint32_t events) noexcept;
  unsigned step() noexcept;
  /// Whether step() has nothing to do until the next notify() or post.
  bool doze() noexcept;
  void hang_up_if_failed() noexcept;

  bool busy() const noexcept;
  void wake() noexcept;
  unsigned shake_hands() noexcept;
  void end_handshake() noexcept;
  void abort() noexcept override;

  TcpIface& iface_;
  const bool coalesce_;
  bool fenced_ = false;
  bool unconfirmed_ = false;  ///< Whether a put or a message was posted after the last get or flush.
  bool awake_ = false;
  bool readable_ = false;
  bool writable_ = false;
  bool closing_ = false;  ///< The end of the stream is behind what there is to read.
  bool closed_ = false;   ///< The end of the stream has been read.
  bool refused_ = false;
  SendQueue queue_;
  Fd socket_;

  Fifo<Awaited> awaited_;
  size_t window_;  ///< How many may be awaited: the smaller of the two ends' depths.
  size_t gets_ = 0;
  Fifo<Owed> owed_;

  FrameParser parser_;
  std::unique_ptr<std::byte[]> inbox_;
  size_t inbox_begin_ = 0;
  size_t inbox_end_ = 0;

  Address own_;
  mutable bool address_given_ = false;
  std::optional<Handshake> handshake_;
  unsigned checks_since_failure_ = 0;

  static constexpr size_t kInboxSize = 256 << 10;
};

}  // namespace uctool::tcp
