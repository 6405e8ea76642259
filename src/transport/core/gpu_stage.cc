#include "transport/core/gpu_stage.h"

namespace uctool {

GpuStage::GpuStage(const Gpu& gpu) : copies_(gpu) { windows_.page_lock(gpu); }

bool GpuStage::copy(std::byte* to, const std::byte* from, size_t length) noexcept {
  if (!failure_.empty()) return false;
  try {
    copies_.post(to, from, length);
    copies_.wait();
    bytes_ += length;
  } catch (const Error& error) {
    failure_ = error.what();
  }
  return failure_.empty();
}

std::byte* GpuStage::read(Iov rest, size_t length) noexcept {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(rest.data) - reinterpret_cast<uintptr_t>(read_.data);
  if (within(offset, length, read_.length)) return outbox() + offset;
  const size_t ahead = std::min(rest.length, kWindow);
  forget();
  if (!drain() || !copy(outbox(), rest.data, ahead)) return nullptr;
  read_ = {rest.data, ahead};
  return outbox();
}

void GpuStage::write(std::byte* to, const std::byte* from, size_t length) noexcept {
  if (to != written_.data + written_.length || written_.length + length > kWindow) drain();
  if (written_.length == 0) written_.data = to;
  std::copy_n(from, length, inbox() + written_.length);
  written_.length += length;
}

void GpuStage::scatter(IovList iov, const std::byte* from) noexcept {
  for (const Iov& entry : iov) {
    entry.lkey == kGpuKey ? write(entry.data, from, entry.length)
                          : copy_bytes(entry.data, from, entry.length);
    from += entry.length;
  }
}

bool GpuStage::drain() noexcept {
  const Iov range = std::exchange(written_, {});
  return range.length != 0 ? copy(range.data, inbox(), range.length) : failure_.empty();
}

std::optional<uint64_t> GpuStage::perform(const Atomic& atomic, std::byte* word) noexcept {
  forget();
  std::byte* copied = read({word, atomic.bytes}, atomic.bytes);
  if (copied == nullptr) return std::nullopt;
  const uint64_t old = atomic.perform(copied);
  write(word, copied, atomic.bytes);
  return old;
}

}  // namespace uctool
