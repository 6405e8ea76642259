#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/write_queue.h"

namespace uctool {

/// Standard output, or the file of `-o`. An earlier file stays as it is until replace() or write().
class OutputFile {
 public:
  /// Throws a Fault::kMisuse at once if the file cannot be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes a file that it made and never wrote to.
  ~OutputFile();

  // These throw a Fault::kBroke whose `code` is errno.
  /// Never blocks: text that cannot be written yet is queued.
  void append(std::string text);
  /// Truncates an earlier file, and starts to write what was appended.
  void replace();
  /// Replaces an earlier file, and returns once all that was appended, and then `text`, is written.
  void write(std::string_view text = {});

  bool holds_earlier_file() const { return file_ && !created_ && !written_; }
  int fd() const;

 private:
  void check(int code) const;

  std::string path_;
  WriteQueue queue_;
  Fd file_;
  bool created_ = false;
  bool written_ = false;
};

}  // namespace uctool
