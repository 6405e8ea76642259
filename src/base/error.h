#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace uctool {

/// Why a run cannot go on. Each has an exit status of its own.
enum class Fault : uint8_t {
  kCorrupt,      ///< Wrong data arrived.
  kMisuse,       ///< A bad option or setting.
  kCannotStart,  ///< No such device, peer unreachable or refusing.
  kBroke,        ///< Peer lost, time-out, completion error, output not written.
  kInterrupted,  ///< A signal asked to stop.
};

/// What went wrong, for the failures that diagnose/symptoms.cc can explain.
enum class Cause : uint8_t {
  kOther,
  kVerbsCall,          ///< A call of libibverbs or libmlx5; Error::code says why.
  kAddressUnresolved,  ///< Resolving the peer's address, in ibv_modify_qp to RTR or ibv_create_ah.
  kRdmaCm,
  kNoProgress,  ///< The peer answers on the control connection, but no data moves.
  kNoActivePort,
  kDeviceUnusable,  ///< The kernel has a device that libibverbs cannot open.
  // The status of a CQE.
  kRetryExceeded,
  kRnrRetryExceeded,
  kRemoteAccess,
  kRemoteOperation,
  kRemoteInvalidRequest,
  kLocalProtection,
  kFlushed,
  // Asynchronous events.
  kPortDown,
  kDeviceFatal,
};

/// The one exception type. Set-up throws it; the data path never throws.
struct Error : std::runtime_error {
  Error(Fault fault, const std::string& what, std::string remedy = {})
      : std::runtime_error(what), fault(fault), remedy(std::move(remedy)) {}

  Error because(Cause found) && {
    cause = found;
    return std::move(*this);
  }
  /// "at node2: what (during the stage)", of which the end and the stage may be missing.
  std::string account(bool with_stage = false) const;
  /// Whether it could not start for want of memory, threads, descriptors or the like.
  bool short_of_resource() const;

  Fault fault;
  std::string remedy;  ///< What the user can do, if anything is known.
  std::string end;     ///< The far end's name if it happened there, else empty.
  std::string stage;   ///< What the run was doing.
  int code = 0;        ///< errno, if a call failed.
  Cause cause = Cause::kOther;
};

/// For a failure whose errno is `code`. If a resource ran out, it is a Fault::kCannotStart with a remedy.
Error unless_shortage(Error error, int code);

/// In a catch block: the exception, of whatever type, as an Error.
Error current_error();

/// "`call` failed: <text of errno>". For a resource that ran out, it knows a remedy itself.
Error call_failed(std::string_view call, int code = errno, std::string remedy = {});

/// For a setting or a method that the device or the host does not offer. Its `code` is EOPNOTSUPP.
Error unsupported(const std::string& what, std::string remedy = {});

/// For calls that return null and set errno.
template <class T>
T* check_pointer(T* result, std::string_view call, Cause cause = Cause::kOther) {
  if (result == nullptr) throw call_failed(call).because(cause);
  return result;
}

/// For calls that return a negative number and set errno.
template <class T>
T check_system(T result, std::string_view call) {
  if (result < 0) throw call_failed(call);
  return result;
}

inline void misuse_if(bool wrong, const std::string& why) {
  if (wrong) throw Error(Fault::kMisuse, why);
}

}  // namespace uctool
