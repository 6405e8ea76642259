#include "transport/memory/buffer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <limits>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "base/units.h"
#include "transport/memory/gpu.h"

namespace uctool {
namespace {

constexpr int kCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1.

std::atomic<MemoryBudget*> process_budget = nullptr;

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

size_t huge_page_size() {
  static const size_t size = [] {
    size_t bytes = 0;
    std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> bytes;
    return bytes != 0 ? bytes : size_t{2} << 20;
  }();
  return size;
}

size_t whole_pages(size_t size, bool huge) {
  if (size > std::numeric_limits<size_t>::max() / 2)
    throw call_failed(fmt::format("mapping {} bytes", size), ENOMEM);
  return round_up(std::max<size_t>(size, 1), huge ? huge_page_size() : page_size());
}

/// The kernel would grant a mapping that it cannot fill, and kill a process once it is touched.
void refuse_if_too_large(size_t size) {
  if (size < (size_t{64} << 20)) return;
  std::ifstream meminfo("/proc/meminfo");
  std::string label;
  for (size_t kib = 0; meminfo >> label >> kib; meminfo.ignore(std::numeric_limits<int>::max(), '\n')) {
    if (label != "MemAvailable:" || size / 1024 <= kib / 10 * 9) continue;
    throw Error(Fault::kCannotStart,
                fmt::format("a buffer of {} MiB is needed, but only {} MiB of memory is available",
                            size >> 20, kib >> 10),
                "use a smaller size, count, depth or number of queue pairs");
  }
}

size_t size_of(const Fd& file) {
  struct stat facts {};
  check_system(fstat(file.get(), &facts), "fstat");
  return static_cast<size_t>(facts.st_size);
}

/// A sealed memfd of `length` bytes. The result is not open if the kernel refuses the flags.
Fd nameless_file(size_t length, unsigned flags) {
  Fd file(memfd_create("uctool", MFD_CLOEXEC | MFD_ALLOW_SEALING | flags));
  if (!file) return file;
  check_system(ftruncate(file.get(), static_cast<off_t>(length)), "sizing shared memory");
  // Otherwise a peer could shrink the file under this process.
  check_system(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), "sealing shared memory");
  return file;
}

/// Replaces what is at `start` with a file's pages, or with private ones if it is not open.
bool try_map(std::byte* start, size_t length, int flags, const Fd& file, size_t offset) {
  flags |= MAP_FIXED | (file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
  return mmap(start, length, PROT_READ | PROT_WRITE, flags, file.get(), static_cast<off_t>(offset)) !=
         MAP_FAILED;
}

void map(std::byte* start, size_t length, bool populate, const Fd& file, size_t offset = 0) {
  // While the kernel populates a mapping, no other thread can map memory or grow its heap, not even the
  // heartbeat thread. So the range is mapped in pieces, which merge into one mapping.
  const size_t piece = populate ? std::max<size_t>(8 << 20, huge_page_size()) : length;
  for (size_t at = 0; at < length; at += piece) {
    if (!try_map(start + at, std::min(piece, length - at), populate ? MAP_POPULATE : 0, file,
                 file ? offset + at : 0))
      throw call_failed(fmt::format("mapping {} bytes", length));
  }
}

/// Takes pages from the pool that the administrator reserved, if it has enough.
bool map_hugetlb(std::byte* start, size_t length, Buffer::Kind kind, Fd& file) {
  const int size_flag = std::countr_zero(huge_page_size()) << MAP_HUGE_SHIFT;
  if (kind.shareable) {
    file = nameless_file(length, MFD_HUGETLB | static_cast<unsigned>(size_flag));
    if (!file) return false;
  }
  // A fixed mapping that fails may leave a hole for another thread to take, so try elsewhere first.
  const int flags = MAP_HUGETLB | size_flag;
  void* trial = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     flags | (file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS), file.get(), 0);
  if (trial == MAP_FAILED) return false;
  munmap(trial, length);
  if (try_map(start, length, flags | (kind.populate ? MAP_POPULATE : 0), file, 0)) return true;
  throw call_failed(fmt::format("mapping {} bytes of huge pages", length));
}

Error no_huge_pages(size_t length, const std::string& why) {
  return unsupported(
      fmt::format("there are not {} reserved huge pages of {} free, and {}", length / huge_page_size(),
                  format_size(huge_page_size()), why),
      fmt::format("reserve more in /sys/kernel/mm/hugepages/hugepages-{}kB/nr_hugepages, or use --mem host",
                  huge_page_size() >> 10));
}

/// Makes the pages huge. Unlike the hint MADV_HUGEPAGE, this succeeds only if all are huge afterwards.
void collapse(std::byte* start, size_t length) {
  for (int attempt = 0; madvise(start, length, kCollapse) != 0; ++attempt) {
    if (errno != EAGAIN || attempt == 8) throw no_huge_pages(length, call_failed("MADV_COLLAPSE").what());
  }
}

}  // namespace

void Buffer::Unmap::warn() const noexcept {
  for (const std::weak_ptr<UnmapWatcher>& weak : watchers) {
    const auto watcher = weak.lock();
    if (!watcher) continue;
    on_gpu ? watcher->before_unmap(on_gpu->data(), on_gpu->size())
           : watcher->before_unmap(static_cast<std::byte*>(start), length);
  }
  page_lock.reset();
}

void Buffer::Unmap::operator()(std::byte* /*data*/) const noexcept {
  warn();
  on_gpu.reset();
  munmap(start, length);
  if (budget != nullptr) budget->refund(charged);
}

void Buffer::set_budget(MemoryBudget* budget) noexcept { process_budget = budget; }

Buffer::Buffer(size_t size, size_t length, Kind kind)
    : mapping_(nullptr, {}), size_(size), length_(length), kind_(kind) {
  // Reserve enough to start on a huge page, and to end before an inaccessible page.
  const size_t alignment = length >= huge_page_size() ? huge_page_size() : page_size();
  void* reserved = mmap(nullptr, length + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) throw call_failed(fmt::format("mapping {} bytes", size));
  auto* start = reinterpret_cast<std::byte*>(round_up(reinterpret_cast<uintptr_t>(reserved), alignment));
  mapping_ = {start, Unmap{reserved, length + alignment, {}, nullptr, 0, nullptr, nullptr}};
  data_ = start;
}

Buffer::Buffer(size_t size, Kind kind) : Buffer(size, whole_pages(size, kind.huge()), kind) {
  if (MemoryBudget* budget = process_budget) {
    const size_t bytes = kind.type.on_gpu() ? round_up(length_, GpuMemory::kBlock) : length_;
    budget->charge(bytes);
    mapping_.get_deleter().budget = budget;
    mapping_.get_deleter().charged = bytes;
  }
  if (kind.type.on_gpu()) {
    mapping_.get_deleter().on_gpu = std::make_shared<GpuMemory>(Gpu::get(kind.type.gpu), size,
                                                                kind.type.kind == MemoryType::kCudaManaged);
  }
  map_fresh_pages();
  if (on_gpu() != nullptr) data_ = on_gpu()->data();
}

void Buffer::publish(size_t offset, size_t length) const {
  if (on_gpu() != nullptr) on_gpu()->copy(data() + offset, host() + offset, length);
}

void Buffer::refresh(size_t offset, size_t length) const {
  if (on_gpu() != nullptr) on_gpu()->copy(host() + offset, data() + offset, length);
}

void Buffer::page_lock(const Gpu& gpu) { mapping_.get_deleter().page_lock = gpu.page_lock(host(), length_); }

void Buffer::map_fresh_pages() {
  if (kind_.huge() && map_hugetlb(data(), length_, kind_, file_)) return;
  if (kind_.huge() && !kind_.populate) {
    throw no_huge_pages(length_, "transparent ones cannot be had untouched, as mem.nonblock=y asks");
  }
  refuse_if_too_large(length_);
  if (kind_.shareable) {
    file_ = nameless_file(length_, 0);
    if (!file_) throw call_failed("memfd_create");
  }
  map(data(), length_, kind_.shareable && kind_.populate, file_);
  if (!kind_.shareable) {
    madvise(data(), length_, MADV_HUGEPAGE);  // Only a hint, which must come before the first touch.
    for (size_t offset = 0, step = page_size(); kind_.populate && offset < length_; offset += step) {
      *static_cast<volatile std::byte*>(data() + offset) = std::byte{0};
    }
  }
  if (kind_.huge()) collapse(data(), length_);
}

Buffer Buffer::attach(const Fd& file, size_t offset, size_t size) {
  if (!within(offset, size, size_of(file))) {
    throw Error(Fault::kCannotStart, "the peer's shared memory is smaller than it said");
  }
  Buffer buffer(size, whole_pages(size, /*huge=*/false), Kind{});
  map(buffer.data(), buffer.length_, /*populate=*/true, file, offset);
  return buffer;
}

Buffer Buffer::attach_whole(const Fd& file, bool populate) {
  const size_t size = size_of(file);
  Buffer buffer(size, whole_pages(size, /*huge=*/false), Kind{});
  map(buffer.data(), buffer.length_, populate, file);
  return buffer;
}

void Buffer::remap() {
  if (on_gpu() != nullptr) throw unsupported("GPU memory cannot be mapped again at a chosen address");
  mapping_.get_deleter().warn();
  map_fresh_pages();
}

size_t Buffer::resident_bytes() const {
  std::vector<unsigned char> pages(length_ / page_size());
  check_system(mincore(host(), length_, pages.data()), "mincore");
  const auto resident = std::count_if(pages.begin(), pages.end(), [](unsigned page) { return page & 1U; });
  return static_cast<size_t>(resident) * page_size();
}

void Buffer::watch(const std::shared_ptr<UnmapWatcher>& watcher) const {
  auto& watchers = mapping_.get_deleter().watchers;
  const auto same = [&](const std::weak_ptr<UnmapWatcher>& known) { return known.lock() == watcher; };
  if (std::none_of(watchers.begin(), watchers.end(), same)) watchers.push_back(watcher);
}

}  // namespace uctool
