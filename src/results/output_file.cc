#include "results/output_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/interrupt.h"

namespace uctool {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  created_ = access(path_.c_str(), F_OK) != 0;
  file_ = Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (file_) return;
  const int code = errno;
  throw Error(Fault::kMisuse, call_failed("-o: opening " + path_, code).what());
}

OutputFile::~OutputFile() {
  if (created_ && !written_) unlink(path_.c_str());
}

int OutputFile::fd() const { return file_ ? file_.get() : STDOUT_FILENO; }

void OutputFile::check(int code) const {
  if (code == 0) return;
  if (code == EINTR) throw_if_interrupted();
  Error error = call_failed("writing the results to " + (file_ ? path_ : "standard output"), code);
  error.fault = Fault::kBroke;
  throw Error(error);
}

void OutputFile::append(std::string text) {
  queue_.push(std::move(text));
  if (!holds_earlier_file()) replace();
}

void OutputFile::replace() {
  // Pipes and devices cannot be truncated, and need not be.
  if (!std::exchange(written_, true) && file_ && ftruncate(fd(), 0) != 0 && errno != EINVAL) check(errno);
  check(queue_.write_ready(fd()));
}

void OutputFile::write(std::string_view text) {
  if (!text.empty()) queue_.push(std::string(text));
  replace();
  check(queue_.drain(fd()));
}

}  // namespace uctool
