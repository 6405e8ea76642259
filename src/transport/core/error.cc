#include "transport/core/error.h"

#include <system_error>

namespace uctool {

std::string Error::account(bool with_stage) const {
  return (end.empty() ? "" : "at " + end + ": ") + what() +
         (with_stage && !stage.empty() ? " (during " + stage + ")" : "");
}

Error call_failed(std::string_view call, int code, std::string remedy) {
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
