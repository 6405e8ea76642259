#include "base/error.h"

#include <system_error>

namespace uctool {
namespace {

/// Empty unless the code says that a resource ran out.
std::string_view remedy_for_shortage(int code) {
  switch (code) {
    case EAGAIN:
      return "raise the limit on processes and threads (`ulimit -u`, or the cgroup's pids.max), or use fewer "
             "--threads";
    case EMFILE:
    case ENFILE: return "raise the limit on open files (`ulimit -Hn`), or use fewer --qps or --threads";
    case ENOMEM:
      return "free some memory or raise its limits (`ulimit -v -l`), or use a smaller size, depth or number "
             "of --threads";
    case EFBIG:
      return "raise the limit on the size of files (`ulimit -f`), which shared memory counts against";
    default: return {};
  }
}

}  // namespace

bool Error::short_of_resource() const {
  return fault == Fault::kCannotStart && !remedy_for_shortage(code).empty();
}

Error unless_shortage(Error error, int code) {
  if (remedy_for_shortage(code).empty()) return error;
  error.fault = Fault::kCannotStart;
  error.remedy = remedy_for_shortage(code);
  error.code = code;
  return error;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return call_failed("allocating memory", ENOMEM);
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    if (remedy_for_shortage(code).empty()) return {Fault::kBroke, error.what()};
    return call_failed(code == EAGAIN ? "starting a thread" : "a system call", code);
  } catch (const std::exception& error) {
    return {Fault::kBroke, error.what()};
  }
}

std::string Error::account(bool with_stage) const {
  return (end.empty() ? "" : "at " + end + ": ") + what() +
         (with_stage && !stage.empty() ? " (during " + stage + ")" : "");
}

Error call_failed(std::string_view call, int code, std::string remedy) {
  if (remedy.empty()) remedy = remedy_for_shortage(code);
  Error error(Fault::kCannotStart, std::string(call) + " failed: " + std::generic_category().message(code),
              std::move(remedy));
  error.code = code;
  return error;
}

Error unsupported(const std::string& what, std::string remedy) {
  Error error(Fault::kCannotStart, what, std::move(remedy));
  error.code = EOPNOTSUPP;
  return error;
}

}  // namespace uctool
