// The memory of the stand-in's GPUs.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "base/fd.h"
#include "transport/memory/cuda_api.h"

namespace stand_in {

using uctool::Fd;
using uctool::cuda::Address;

/// The value of a word of $CUDA_STAND_IN: 3 for "gpus=3", 1 for "ordered", and `otherwise` if it is absent.
size_t option(std::string_view name, size_t otherwise = 0);
/// Ends the process over a use of the driver whose outcome its documentation leaves open.
[[noreturn]] void undefined(const char* what);

/// Its address is that of pages with no access, so the CPU faults there. The bytes are in a file.
class Allocation {
 public:
  enum class Kind : uint8_t { kDevice, kManaged, kImported };

  /// A new file if `file` is not open.
  Allocation(Kind kind, size_t size, Fd file = {});
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  Kind kind() const { return kind_; }
  Address start() const { return reinterpret_cast<Address>(guard_); }
  size_t size() const { return size_; }
  const Fd& file() const { return file_; }
  /// Where the stand-in itself finds a byte.
  uint8_t* bytes(Address address) const { return bytes_ + (address - start()); }

  /// What NICs reach: a second copy, unless the GPU is "ordered". The GPU sees their writes only after
  /// flush().
  const Fd& window();
  uint8_t* window_bytes(Address address) const { return window_bytes_ + (address - start()); }
  /// Shows NICs what the GPU has written to a range.
  void wrote(Address address, size_t length) const;
  void flush() const;

  bool sync_memops = false;

 private:
  Kind kind_;
  size_t size_;
  Fd file_;
  uint8_t* guard_;
  uint8_t* bytes_;
  Fd window_;
  uint8_t* window_bytes_ = nullptr;
};

}  // namespace stand_in
