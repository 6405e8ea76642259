#include "results/read/input.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/interrupt.h"

namespace uctool::report {
namespace {

using namespace std::string_view_literals;

constexpr size_t kPieceBytes = 64 << 10;

Error unreadable(std::string_view call) {
  const int code = errno;
  throw_if_interrupted();
  return {Fault::kMisuse, call_failed(call, code).what()};
}

void refuse_other_formats(std::string_view start) {
  constexpr const char* kSave = "save it as \"CSV UTF-8\"";
  if (start.empty()) throw Error(Fault::kMisuse, "it is empty");
  if (start.starts_with("\x1f\x8b"))
    throw Error(Fault::kMisuse, "it is compressed", "give it as <(zcat FILE)");
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xd0\xcf\x11\xe0"))
    throw Error(Fault::kMisuse, "it is a workbook or an archive", kSave);
  if (start.substr(0, 64).find("\0"sv) != std::string_view::npos)
    throw Error(Fault::kMisuse, "it is UTF-16 or binary, not UTF-8 text", kSave);
}

}  // namespace

Input::Input(const std::string& path) : buffer_(kPieceBytes + 1) {
  file_ = Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) throw unreadable("opening it");
  advance();
  if (piece_.starts_with("\xef\xbb\xbf")) piece_.remove_prefix(3);
  refuse_other_formats(piece_);
}

void Input::advance() {
  size_t filled = 0;
  while (filled < kPieceBytes) {
    throw_if_interrupted();
    const ssize_t got = read(file_.get(), buffer_.data() + filled, kPieceBytes - filled);
    if (got < 0) throw unreadable("reading it");
    if (got == 0) break;
    filled += static_cast<size_t>(got);
  }
  buffer_[filled] = '\0';
  piece_ = {buffer_.data(), filled};
}

}  // namespace uctool::report
