#include "diagnose/symptoms.h"

#include <fmt/core.h>

#include <algorithm>

namespace uctool {
namespace {

constexpr std::string_view kPath = "state subnet_manager pkeys gids netdev bond route arp";
constexpr std::string_view kPort = "access state link_flaps";
constexpr std::string_view kRunDoctor = "`uctool doctor HOST` probes the path in stages";

constexpr Symptom kSymptoms[] = {
    {Cause::kRetryExceeded, kPath, true, "the peer's device stopped acknowledging packets", kRunDoctor},
    {Cause::kNoProgress, kPath, true, "packets of the data path are dropped", kRunDoctor},
    {Cause::kAddressUnresolved, kPath, true,
     "the kernel found no route to the peer's GID, or no neighbour answered for it",
     "ping the peer's RDMA address, or try another GID with -x"},
    {Cause::kRdmaCm, kPath, false, "the connection manager's messages do not reach the peer",
     "ping the peer's RDMA address; on RoCE v2, UDP port 4791 must be open"},
    {Cause::kRnrRetryExceeded, "", false, "the peer had no receive buffer for too long",
     "see whether its process is stopped, or short of CPU"},
    {Cause::kRemoteAccess, "", false, "the target's device refused a key or an address that was valid",
     "read `dmesg` there; with GPU memory, see the gpu_acs check of `uctool doctor`"},
    {Cause::kRemoteOperation, "", false, "the target's device could not reach its own memory",
     "read `dmesg` there for IOMMU or PCIe faults"},
    {Cause::kRemoteInvalidRequest, "", false,
     "the target's device does not allow this operation, or this many reads at once",
     "compare the ends with `uctool info`, and try -t 1"},
    {Cause::kLocalProtection, "", false, "this end's device could not reach a registered buffer",
     "read `dmesg` for IOMMU faults; with GPU memory, see the gpu_acs check of `uctool doctor`"},
    {Cause::kFlushed, kPort, false,
     "something else broke the queue pair first, and this operation was flushed",
     "read `dmesg` at both ends"},
    {Cause::kPortDown, kPort, false, "the link went down during the run",
     "check the cable, and the switch port's log"},
    {Cause::kDeviceFatal, kPort, false, "the device was reset or removed", "read `dmesg`"},
    {Cause::kDeviceUnusable, "access cgroup", false, "", ""},
    {Cause::kNoActivePort, "state", false, "", ""},
};

/// The symptom of a verbs call that failed with ENOMEM, EPERM or EAGAIN.
constexpr Symptom kNoRoom{Cause::kVerbsCall, "memlock cgroup", false, "", ""};

}  // namespace

bool Symptom::explained_by(std::string_view check) const {
  return fmt::format(" {} ", checks).find(fmt::format(" {} ", check)) != std::string::npos;
}

const Symptom* symptom_of(const Error& error) {
  if (error.fault != Fault::kBroke && error.fault != Fault::kCannotStart) return nullptr;
  const bool of_verbs = error.cause == Cause::kVerbsCall || error.cause == Cause::kAddressUnresolved;
  if (of_verbs && (error.code == ENOMEM || error.code == EPERM || error.code == EAGAIN)) return &kNoRoom;
  const auto* found = std::ranges::find(kSymptoms, error.cause, &Symptom::sign);
  return found != std::end(kSymptoms) ? found : nullptr;
}

}  // namespace uctool
