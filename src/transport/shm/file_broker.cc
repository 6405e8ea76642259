#include "transport/shm/file_broker.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "base/bytes.h"
#include "base/error.h"

namespace uctool {
namespace {

/// Linux names an autobound socket with a zero byte and five hexadecimal digits.
constexpr socklen_t kAddressLength = sizeof(sa_family_t) + 6;
constexpr timeval kSocketTimeout = {10, 0};

Fd autobound_socket() {
  Fd fd(check_system(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  const sockaddr address{AF_UNIX, {}};
  check_system(bind(fd.get(), &address, sizeof(sa_family_t)), "bind");
  return fd;
}

/// A one-byte datagram with room for one descriptor.
struct Envelope {
  Envelope() {
    header.msg_iov = &iov;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  char byte = 0;
  iovec iov{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{};
};

}  // namespace

FileBroker::FileBroker() : socket_(autobound_socket()) {
  sockaddr_un address{};
  socklen_t length = sizeof address;
  check_system(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &length), "getsockname");
  name_ = static_cast<uint32_t>(std::stoul(address.sun_path + 1, nullptr, 16));
  thread_ = std::thread([this] { serve(); });
}

FileBroker::~FileBroker() {
  stopping_ = true;
  shutdown(socket_.get(), SHUT_RD);
  thread_.join();
}

FileBroker::Offer FileBroker::offer(const Fd& file) {
  const Ticket ticket{name_ & 0xfffffU, random_word() & ((uint64_t{1} << 44) - 1)};
  const uint64_t secret = ticket.secret;
  const std::lock_guard lock(mutex_);
  files_[secret] = file.get();
  return {ticket, {this, [this, secret](const void*) {
                     const std::lock_guard relock(mutex_);
                     files_.erase(secret);
                   }}};
}

void FileBroker::serve() {
  while (true) {
    uint64_t secret = 0;
    sockaddr_un from{};
    socklen_t from_length = sizeof from;
    const ssize_t got =
        recvfrom(socket_.get(), &secret, sizeof secret, 0, reinterpret_cast<sockaddr*>(&from), &from_length);
    if (stopping_) return;
    if (got != sizeof secret) continue;

    Envelope reply;
    reply.header.msg_name = &from;
    reply.header.msg_namelen = from_length;
    const std::lock_guard lock(mutex_);
    if (const auto file = files_.find(secret); file != files_.end()) {
      cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
      rights->cmsg_len = CMSG_LEN(sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      store(CMSG_DATA(rights), file->second);
    } else {
      reply.header.msg_controllen = 0;
    }
    sendmsg(socket_.get(), &reply.header, MSG_DONTWAIT);
  }
}

Fd FileBroker::fetch(Ticket ticket) {
  const Fd fd = autobound_socket();
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    check_system(setsockopt(fd.get(), SOL_SOCKET, option, &kSocketTimeout, sizeof kSocketTimeout),
                 "setsockopt");
  }
  sockaddr_un address{AF_UNIX, {}};
  fmt::format("{:05x}", uint64_t{ticket.broker}).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const uint64_t secret = ticket.secret;
  Envelope reply;
  if (connect(fd.get(), reinterpret_cast<sockaddr*>(&address), kAddressLength) != 0 ||
      send(fd.get(), &secret, sizeof secret, 0) < 0 ||
      recvmsg(fd.get(), &reply.header, MSG_CMSG_CLOEXEC) < 0) {
    const std::string why = call_failed("fetching its shared memory").what();
    throw Error(Fault::kBroke, "the peer is gone or frozen: " + why);
  }
  if ((reply.header.msg_flags & MSG_CTRUNC) != 0)
    throw call_failed("receiving the peer's shared memory", EMFILE);
  const cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) {
    throw Error(Fault::kCannotStart, "the peer does not share that memory");
  }
  return Fd(load<int>(CMSG_DATA(rights)));
}

}  // namespace uctool
