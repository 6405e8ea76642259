#include "transport/core/iface.h"

#include <fmt/core.h>

#include <algorithm>

#include "transport/core/gpu_stage.h"

namespace uctool {
namespace {

void refuse(void* /*context*/, Endpoint& from, const Message& /*message*/) noexcept {
  (void)from.fail(Status::kIoError, "an active message arrived for an id that has no handler");
}

}  // namespace

Iface::Iface(IfaceConfig config) : config_(std::move(config)) {
  if (config_.max_endpoints == 0 || config_.max_endpoints > kMaxEndpoints || config_.tx_depth == 0 ||
      config_.tx_depth > kMaxTxDepth) {
    throw Error(Fault::kMisuse, fmt::format("an interface takes 1 to {} endpoints of depth 1 to {}",
                                            kMaxEndpoints, kMaxTxDepth));
  }
  handlers_.fill({refuse, nullptr});
}

void Iface::adopt_memory() {
  adopted_ = config_.memory;
  if (adopted_.on_gpu()) const Region trial(*this, 1, Access::kLocal);
  if (adopted_.kind == MemoryType::kHuge)
    const Buffer trial(1, {false, !config_.settings.enabled(kMemNonblock), adopted_});
}

Buffer Iface::make_buffer(size_t size, bool shareable, MemoryType type) {
  const Buffer::Kind kind{shareable, !config_.settings.enabled(kMemNonblock), type};
  Buffer buffer(size, kind);
  untouched_buffers_ += kind.populate ? 0 : 1;
  huge_buffers_ += kind.huge() ? 1U : 0U;
  return buffer;
}

void Iface::open_stage(const Gpu& gpu) { stage_ = std::make_shared<GpuStage>(gpu); }

Registration Iface::register_buffer(const Buffer& buffer, size_t offset, size_t length, Access access) {
  if (!within(offset, length, buffer.size())) {
    throw Error(Fault::kMisuse, fmt::format("{} bytes at offset {} do not fit a buffer of {}", length, offset,
                                            buffer.size()));
  }
  Iov range{buffer.data() + offset, length};
  MemHandle handle = register_range(buffer, range, access);
  if (stage_ && buffer.on_gpu() != nullptr) handle.lkey = GpuStage::kGpuKey;
  range.lkey = handle.lkey;
  std::vector<MemHandle> aliases(handle.chunks ? handle.chunks->handles.size() : 1);
  for (size_t i = 0; access == Access::kReadWrite && i < aliases.size(); ++i) {
    const Iov part = handle.chunks ? handle.chunks->iov(i) : range;
    // An alias starts at address 0, so it keeps words aligned only if the range starts on one.
    if (reinterpret_cast<uintptr_t>(part.data) % sizeof(uint64_t) == 0) aliases[i] = alias_for_atomics(part);
  }
  return {regions_, buffer, range, access, std::move(handle), std::move(aliases)};
}

Counters Iface::counters() const {
  Counters all = {{"mem.nonblock.buffers", untouched_buffers_}, {"mem.huge.buffers", huge_buffers_}};
  if (config_.uses_gpu()) all[kStagedBytesCounter] = stage_ ? stage_->bytes() : 0;
  return all;
}

void Iface::set_handler(AmId id, AmHandler handler) noexcept {
  handlers_[id] = handler.call != nullptr ? handler : AmHandler{refuse, nullptr};
}

void Iface::fail_all(Status status, std::string_view reason, Cause cause) noexcept {
  for (Endpoint* endpoint : endpoints_) {
    if (endpoint != nullptr) (void)endpoint->fail(status, reason, 0, cause);
  }
}

unsigned Iface::abort_failed() noexcept {
  unaborted_ = false;
  for (Endpoint* endpoint : endpoints_) {
    if (endpoint == nullptr || !failed(endpoint->status()) || endpoint->aborted_) continue;
    endpoint->aborted_ = true;
    endpoint->abort();
  }
  return 1;
}

Endpoint::Endpoint(Iface& iface) : caps_(iface.caps()), owner_(iface) {
  std::vector<Endpoint*>& slots = iface.endpoints_;
  index_ = static_cast<uint32_t>(std::find(slots.begin(), slots.end(), nullptr) - slots.begin());
  if (index_ == iface.config().max_endpoints) {
    throw Error(Fault::kCannotStart,
                fmt::format("the interface was opened for {} endpoints", iface.config().max_endpoints));
  }
  if (index_ == slots.size()) slots.emplace_back();
  slots[index_] = this;
}

Endpoint::~Endpoint() { owner_.endpoints_[index_] = nullptr; }

Status Endpoint::fail(Status status, std::string_view reason, int code, Cause cause) noexcept {
  if (failed(status_)) return status_;
  status_ = status;
  failure_ = reason;
  failure_code_ = code;
  cause_ = cause;
  owner_.unaborted_ = true;
  ++owner_.failures_;
  return status;
}

}  // namespace uctool
