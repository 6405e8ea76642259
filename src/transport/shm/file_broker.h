#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fd.h"

namespace uctool {

/// Hands file descriptors to processes that know their secrets, over an abstract Unix socket. That needs
/// no file system and no ptrace rights, and leaves nothing behind.
class FileBroker {
 public:
  /// Enough to fetch a file. It fits in PackedKey::key.
  struct Ticket {
    uint64_t broker : 20;  ///< The name that the kernel gave to the broker's socket.
    uint64_t secret : 44;
  };

  struct Offer {
    Ticket ticket;
    std::shared_ptr<const void> handle;  ///< Dropping it withdraws the offer.
  };

  FileBroker();
  ~FileBroker();

  /// The file must stay open, and the broker alive, as long as the offer.
  Offer offer(const Fd& file);
  static Fd fetch(Ticket ticket);

 private:
  void serve();

  Fd socket_;
  uint32_t name_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::map<uint64_t, int> files_;
  std::thread thread_;
};

}  // namespace uctool
