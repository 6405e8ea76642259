#include "transport/verbs/device/registrar.h"

#include <fmt/core.h>
#include <infiniband/mlx5dv.h>

#include <bit>

#include "base/units.h"
#include "transport/memory/gpu.h"
#include "transport/registry.h"
#include "transport/verbs/device/settings.h"
#include "transport/verbs/device/threaded.h"
#include "transport/verbs/device/work_queues.h"

namespace uctool {
namespace {

/// A packed key takes 8 bytes for each chunk, and must fit in one control message.
constexpr size_t kMaxChunks = 1 << 18;

/// The IBV_ODP_SUPPORT_* bits of the transport's kind of QP.
uint32_t paging_caps(const Device& device, const ibv_odp_caps& caps, const TransportInfo& transport) {
  if (transport.qp_type == TransportInfo::QpType::kUd) return caps.per_transport_caps.ud_odp_caps;
  if (transport.qp_type == TransportInfo::QpType::kRc) return caps.per_transport_caps.rc_odp_caps;
  mlx5dv_context facts{};
  facts.comp_mask = MLX5DV_CONTEXT_MASK_DC_ODP_CAPS;
  return mlx5dv_query_device(device.context(), &facts) == 0 ? facts.dc_odp_caps : 0;
}

/// What the device lacks for on-demand paging; "" if nothing.
std::string lacks_for_paging(const Device& device, const TransportInfo& transport, bool implicit) {
  const ibv_odp_caps& caps = device.limits().odp;
  if ((caps.general_caps & IBV_ODP_SUPPORT) == 0) return "on-demand paging";
  if (implicit && (caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) == 0) return "implicit on-demand paging";
  // Receives go to the transport's own buffers, which are pinned.
  uint32_t needed = IBV_ODP_SUPPORT_SEND;
  if (transport.reliable_qp()) {
    needed |= IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
    if (device.limits().atomics()) needed |= IBV_ODP_SUPPORT_ATOMIC;
  }
  if ((needed & ~paging_caps(device, caps, transport)) == 0) return {};
  return fmt::format("on-demand paging for all operations of {}", transport.name);
}

std::string choose_method(const Device& device, std::string_view transport, const Settings& settings) {
  std::string lacking;
  for (const std::string& method : split_list(settings.text(kRegMethods))) {
    if (method != "odp") return method;
    lacking = lacks_for_paging(device, find_transport(transport), settings.enabled(kRegOdpImplicit));
    if (lacking.empty()) return method;
  }
  throw unsupported(fmt::format("reg.methods=odp: {} does not offer {}", device.path().device, lacking),
                    "add another method, as in --set reg.methods=odp,direct");
}

/// The MR keeps the dma-buf alive, and its IOVA is the range's address on the GPU.
Handle<ibv_mr> register_dma_buf(const Device& device, const GpuMemory& memory, Iov range, Access access) {
  const size_t length = std::max<size_t>(range.length, 1);
  const GpuMemory::DmaBuf exported = memory.export_range(range.data, length);
  return own(ibv_reg_dmabuf_mr(device.pd(), exported.offset, length, reinterpret_cast<uintptr_t>(range.data),
                               exported.file.get(), static_cast<int>(device.access_flags(access))),
             "ibv_reg_dmabuf_mr");
}

}  // namespace

Registrar::Registrar(const Device& device, std::string_view transport, const Settings& settings)
    : device_(device),
      method_(choose_method(device, transport, settings)),
      on_demand_(method_ == "odp"),
      prefetch_(on_demand_ && settings.enabled(kRegOdpPrefetch)),
      chunks_from_(settings.number(kRegMtThresh)),
      chunk_size_(std::bit_ceil(settings.number(kRegMtChunk))),
      bind_(settings.enabled(kRegMtBind)) {
  if (on_demand_ && settings.enabled(kRegOdpImplicit)) {
    implicit_ = device.register_memory({nullptr, SIZE_MAX}, Access::kLocal, /*on_demand=*/true);
  }
  if (method_ == "rcache") {
    cache_ = std::make_shared<RegistrationCache>(
        settings.number(kRegRcacheSize),
        [this](Iov range, Access access) { return register_afresh(range, access); });
  }
}

MemHandle Registrar::register_range(const Buffer& buffer, Iov range, Access access) {
  if (buffer.on_gpu() != nullptr) {
    if (on_demand_)
      throw unsupported("odp cannot page GPU memory", "use --set reg.methods=direct, or rcache");
    buffer.on_gpu()->open_to_nics();
  }
  on_gpu_ = buffer.on_gpu();
  MemHandle handle;
  if (cache_) {
    buffer.watch(cache_);
    handle = cache_->get(range, access);
  } else if (implicit_ && access == Access::kLocal && !in_chunks(range)) {
    handle.lkey = implicit_->lkey;
    prefetch({range.data, range.length, handle.lkey});
    ++served_implicitly_;
  } else {
    handle = register_afresh(range, access);
  }
  ++served_;
  return handle;
}

bool Registrar::in_chunks(Iov range) const noexcept {
  return range.length >= chunks_from_ && range.length > chunk_size_;
}

MemHandle Registrar::register_afresh(Iov range, Access access) {
  return in_chunks(range) ? register_chunks(range, access) : register_whole(range, access);
}

MemHandle Registrar::register_whole(Iov range, Access access) {
  const std::shared_ptr<ibv_mr> region = on_gpu_ != nullptr
                                             ? register_on_gpu(range, access)
                                             : device_.register_memory(range, access, on_demand_);
  prefetch({range.data, range.length, region->lkey});
  return {region->lkey, region->rkey, region};
}

Handle<ibv_mr> Registrar::register_on_gpu(Iov range, Access access) {
  std::string no_dma_buf;
  try {
    Handle<ibv_mr> region = register_dma_buf(device_, *on_gpu_, range, access);
    ++dma_bufs_;
    return region;
  } catch (const Error& error) {
    no_dma_buf = error.what();
  }
  try {
    Handle<ibv_mr> region = device_.register_memory(range, access);
    ++peer_regions_;
    return region;
  } catch (const Error& error) {
    throw Error(
        Fault::kCannotStart,
        fmt::format("{} cannot register GPU memory. Through dma-buf: {}. Through nvidia-peermem: {}",
                    device_.path().device, no_dma_buf, error.what()),
        "dma-buf needs Linux 5.12 and NVIDIA's open kernel modules, and the other way needs `modprobe "
        "nvidia-peermem`; either needs room in the GPU's BAR1");
  }
}

MemHandle Registrar::register_chunks(Iov range, Access access) {
  const Chunking cut = Chunking::of(range.data, range.length, chunk_size_);
  const size_t most = std::min(kMaxChunks, static_cast<size_t>(device_.limits().max_mr));
  if (cut.count() > most) {
    throw Error(Fault::kCannotStart,
                fmt::format("a buffer of {} bytes makes {} chunks of {}, but the most on {} is {}",
                            range.length, cut.count(), format_size(chunk_size_), device_.path().device, most),
                "raise reg.mt_chunk");
  }
  const auto chunks =
      std::make_shared<LocalChunks>(LocalChunks{range.data, cut, std::vector<MemHandle>(cut.count())});
  const ThreadCounts threads = run_in_threads(cut.count(), bind_, [&](size_t index) {
    chunks->handles[index] = register_whole(chunks->iov(index), access);
  });
  ++chunked_regions_;
  chunks_ += cut.count();
  threads_ += threads.started;
  pinned_threads_ += threads.pinned;
  return {chunks->handles[0].lkey, chunks->handles[0].key, chunks, chunks};
}

void Registrar::prefetch(Iov range) {
  if (!prefetch_ || range.length == 0) return;
  constexpr size_t kStep = 1 << 30;  // An SGE's length has 32 bits.
  for (size_t at = 0; at < range.length; at += kStep) {
    ibv_sge entry = to_sge({range.data + at, std::min(kStep, range.length - at), range.lkey});
    const int code =
        ibv_advise_mr(device_.pd(), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH, &entry, 1);
    if (code != 0)
      throw call_failed("prefetching pages (ibv_advise_mr)", code, "use --set reg.odp_prefetch=n");
  }
  ++prefetches_;
}

Counters Registrar::counters() const {
  const RegistrationCache::Counts cached = cache_ ? cache_->counts() : RegistrationCache::Counts{};
  Counters all = {{"reg.rcache.hits", cached.hits},
                  {"reg.rcache.merges", cached.merges},
                  {"reg.rcache.evictions", cached.evictions},
                  {"reg.rcache.invalidations", cached.invalidations},
                  {"reg.odp.implicit", served_implicitly_},
                  {"reg.odp.prefetches", prefetches_},
                  {"reg.mt.regions", chunked_regions_},
                  {"reg.mt.chunks", chunks_},
                  {"reg.mt.threads", threads_},
                  {"reg.mt.pinned", pinned_threads_}};
  const auto by = [&](const std::string& method) -> uint64_t& {
    return all[std::string(kRegisteredByCounter) + method];
  };
  by("direct") = by("rcache") = by("odp") = 0;
  by(method_) = served_;
  if (dma_bufs_ != 0) by("dmabuf") = dma_bufs_;
  if (peer_regions_ != 0) by("peermem") = peer_regions_;
  return all;
}

}  // namespace uctool
