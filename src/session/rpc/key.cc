#include "session/rpc/key.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/bytes.h"
#include "base/error.h"
#include "base/fd.h"

namespace uctool {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxKeyFile = 4096;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path default_file() {
  if (const std::string config = environment("XDG_CONFIG_HOME"); !config.empty())
    return config + "/uctool/key";
  if (const std::string home = environment("HOME"); !home.empty()) return home + "/.config/uctool/key";
  throw Error(Fault::kCannotStart, "there is no key, and neither XDG_CONFIG_HOME nor HOME is set",
              "set UCTOOL_KEY, or give --key-file");
}

/// Servers that share a home folder may start at once, so the file appears whole or not at all.
void create_file(const fs::path& path) {
  std::error_code ignored;  // mkostemp reports it.
  fs::create_directories(path.parent_path(), ignored);
  const std::string call = "creating the key file " + path.string();
  std::string draft = path.string() + ".XXXXXX";
  const Fd file(check_system(mkostemp(draft.data(), O_CLOEXEC), call));
  const std::string text = random_secret() + "\n";
  const bool made = write(file.get(), text.data(), text.size()) == std::ssize(text) &&
                    fsync(file.get()) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int code = errno;
  unlink(draft.c_str());
  if (!made) throw call_failed(call, code);
}

/// Editors add a byte-order mark, blank lines and line ends that are no part of the key.
AuthKey tidy(std::string_view text, std::string origin) {
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) throw Error(Fault::kMisuse, "the key in " + origin + " is empty");
  if (text.size() > kMaxKeyFile || text.find('\0') != std::string_view::npos) {
    throw Error(Fault::kMisuse,
                fmt::format("the key in {} is not UTF-8 text of at most {} bytes", origin, kMaxKeyFile));
  }
  return {std::string(text.substr(first, text.find_last_not_of(kSpace) + 1 - first)), std::move(origin)};
}

}  // namespace

std::string random_secret() {
  return fmt::format("{:016x}{:016x}{:016x}{:016x}", random_word(), random_word(), random_word(),
                     random_word());
}

AuthKey load_key(const std::string& file, bool create) {
  if (const std::string key = environment("UCTOOL_KEY"); !key.empty()) return tidy(key, "UCTOOL_KEY");
  const fs::path path = file.empty() ? default_file() : fs::absolute(file);
  if (create && access(path.c_str(), F_OK) != 0) create_file(path);
  std::ifstream stream(path);
  std::string text(kMaxKeyFile + 1, '\0');
  if (!stream || stream.read(text.data(), std::ssize(text)).bad()) {
    const int code = errno;
    Error error = call_failed("reading the key file " + path.string(), code,
                              "use --ssh, which needs no key; or copy the server's key file here, "
                              "set UCTOOL_KEY, or use --open on both ends");
    if (!file.empty()) error.fault = Fault::kMisuse;
    throw Error(error);
  }
  text.resize(static_cast<size_t>(stream.gcount()));
  return tidy(text, path);
}

}  // namespace uctool
