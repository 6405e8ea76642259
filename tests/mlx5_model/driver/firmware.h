// The parts of the firmware's command layouts that the model reads or writes. Names follow the hardware's.
#pragma once

#include "nic/bytes.h"
#include "nic/object.h"
#include "nic/settings.h"

namespace model::firmware {

enum Opcode : uint16_t {
  kQueryHcaCap = 0x100,
  kCreateMkey = 0x200,
  kCreateCq = 0x400,
  kCreateQp = 0x500,
  kResetToInit = 0x502,
  kInitToRtr = 0x503,
  kRtrToRts = 0x504,
  kToError = 0x507,
  kToReset = 0x50a,
  kQueryQp = 0x50b,
  kCreateDct = 0x710,
  kQueryLag = 0x842,
  kCreateRmp = 0x90c,
};

// Of every command, and of its answer.
inline constexpr Field kOpcode{0, 16};
inline constexpr Field kModifier{0x30, 16};
inline constexpr Field kStatus{0, 8};
inline constexpr Field kObjectNumber{0x48, 24};

// Fails a command as the firmware does: a status in the answer, and EREMOTEIO from the kernel.
[[noreturn]] inline void reject(ConstBytes command, Bytes answer, const char* reason) {
  constexpr uint8_t kBadOperation = 2;
  kStatus.set(answer, kBadOperation);
  explain("firmware command %#x, modifier %#x: %s", kOpcode.get(command), kModifier.get(command), reason);
  throw Refusal{EREMOTEIO, nullptr};
}

// A field at `offset` within a context that starts at bit `Base` of its command.
template <size_t Base>
constexpr Field within(size_t offset, size_t width) {
  return {Base + offset, width};
}

namespace qp {
inline constexpr auto at = within<0xc0>;
inline constexpr Field kState = at(0, 4), kServiceType = at(0x8, 8), kPd = at(0x28, 24), kMtu = at(0x40, 3),
                       kNoSq = at(0x50, 1), kLogSqSize = at(0x51, 4), kUarPage = at(0x68, 24),
                       kUserIndex = at(0x88, 24), kRemoteQpn = at(0xa8, 24), kGrh = at(0xe8, 1),
                       kRemoteLid = at(0xf0, 16), kAckTimeout = at(0x100, 5), kGidPrefix = at(0x140, 64),
                       kGidInterface = at(0x180, 64), kRetryCount = at(0x38d, 3), kRnrRetry = at(0x390, 3),
                       kSendPsn = at(0x3c8, 24), kSendCq = at(0x3e8, 24), kRemoteAccess = at(0x490, 3),
                       kMinRnrNak = at(0x4a3, 5), kReceivePsn = at(0x4a8, 24), kReceiveCq = at(0x4e8, 24),
                       kRecordOffset = at(0x500, 64), kRqType = at(0x565, 3), kSrq = at(0x568, 24),
                       kLogRqSize = at(0x49, 4), kScatterRequester = at(0x630, 8),
                       kScatterResponder = at(0x638, 8), kRecordMemory = at(0x720, 32);
inline constexpr Field kRingOffset{0x800, 64}, kRingMemory{0x840, 32};
inline constexpr uint32_t kServiceRc = 0, kServiceDci = 5, kRqShared = 1;
}  // namespace qp

namespace dct {
inline constexpr auto at = within<0x80>;
inline constexpr Field kUserIndex = at(0x28, 24), kCq = at(0x48, 24), kRemoteAccess = at(0x6c, 3),
                       kScatterResponder = at(0x88, 8), kMinRnrNak = at(0x93, 5), kSrq = at(0xa8, 24),
                       kPd = at(0xc8, 24), kAccessKey = at(0x100, 64);
}  // namespace dct

namespace cq {
inline constexpr auto at = within<0x80>;
inline constexpr Field kEntrySize = at(0x8, 3), kIgnoreOverrun = at(0xe, 1), kRecordMemory = at(0x20, 32),
                       kLogSize = at(0x63, 5), kRecordOffset = at(0x1c0, 64);
inline constexpr Field kRingOffset{0x280, 64}, kRingMemory{0x2c0, 32};
}  // namespace cq

namespace rmp {
inline constexpr auto at = within<0x280>;
inline constexpr Field kType = at(0, 4), kPd = at(0x48, 24), kRecordOffset = at(0x80, 64),
                       kLogStride = at(0x10c, 4), kLogSize = at(0x11b, 5), kRecordMemory = at(0x140, 32),
                       kRingMemory = at(0x160, 32), kRingOffset = at(0x180, 64);
inline constexpr uint32_t kList = 0, kCyclic = 1;
}  // namespace rmp

namespace mkey {
inline constexpr auto at = within<0x80>;
inline constexpr Field kFree = at(0x1, 1), kAtomics = at(0x11, 1), kRemoteWrite = at(0x12, 1),
                       kRemoteRead = at(0x13, 1), kLocalWrite = at(0x14, 1), kAccessMode = at(0x16, 2),
                       kTag = at(0x38, 8), kPd = at(0x68, 24), kStart = at(0x80, 64), kLength = at(0xc0, 64),
                       kMaxEntries = at(0x1a0, 32), kLogEntrySize = at(0x1db, 5);
inline constexpr Field kEntryCount{0x300, 32};
inline constexpr size_t kEntriesAt = 0x880 / 8;
inline constexpr uint32_t kModeKlm = 2, kModeKsm = 3;
}  // namespace mkey

namespace caps {
inline constexpr uint32_t kGeneralPage = 0, kOdpPage = 2, kAtomicPage = 3;
inline constexpr auto at = within<0x80>;
inline constexpr Field kLogMaxSrqSize = at(0x80, 8), kLogMaxQpSize = at(0x88, 8), kLogMaxQp = at(0x9b, 5),
                       kLogMaxCqSize = at(0xc8, 8), kKsm = at(0x108, 1), kLogMaxDcReads = at(0x12a, 6),
                       kLogMaxQpReads = at(0x14a, 6), kLogMaxServedReads = at(0x15a, 6),
                       kPorts = at(0x1b8, 8), kLogMaxMessage = at(0x1c3, 5), kCqeVersion = at(0x1fc, 4),
                       kCompactAv = at(0x200, 1), kDct = at(0x21a, 1), kAtomic = at(0x21e, 1),
                       kPaging = at(0x227, 1), kBlueFlame = at(0x260, 1), kLogBlueFlameSize = at(0x26b, 5),
                       kLogMaxRmp = at(0x383, 5);
inline constexpr Field kRcPaging = at(0x80, 6), kUdPaging = at(0xc0, 6), kDcPaging = at(0x100, 6);
inline constexpr Field kHostOrderReplies = at(0x40, 2), kAtomicOperations = at(0x90, 16),
                       kAtomicSizesQp = at(0xb0, 16), kAtomicSizesDc = at(0xd0, 16);
}  // namespace caps

}  // namespace model::firmware
