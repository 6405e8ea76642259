#include "diagnose/sysfs.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/fd.h"

namespace uctool {
namespace {

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (realpath(path.c_str(), real.data()) == nullptr) return std::nullopt;
  return real.data();
}

}  // namespace

Sysfs Sysfs::live() {
  const char* moved = secure_getenv("SYSFS_PATH");
  return {moved != nullptr ? moved : "/sys", ""};
}

Sysfs Sysfs::saved(const std::string& folder) {
  if (access(folder.c_str(), R_OK | X_OK) != 0)
    throw Error(Fault::kMisuse, call_failed("--sysfs: opening the folder " + folder).what());
  for (const std::string& candidate : {folder, folder + "/sys"}) {
    const std::optional<std::string> root = real_path(candidate);
    if (!root) continue;
    Sysfs tree(*root, *root + "/");
    if (tree.has("class")) return tree;
  }
  throw Error(Fault::kMisuse, "--sysfs: " + folder + " is not a copy of /sys: it has no folder named class");
}

std::optional<Sysfs> Sysfs::resolved() const {
  const std::optional<std::string> real = real_path(path_);
  if (!real || !(*real + "/").starts_with(fence_)) return std::nullopt;
  return Sysfs(*real, fence_);
}

std::optional<std::string> Sysfs::bytes(std::string_view name) const {
  if (!is_live() && !has(name)) return std::nullopt;
  const Fd file(open(at(name).path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 4096> page;
  const ssize_t length = file ? read(file.get(), page.data(), page.size()) : -1;
  if (length < 0) return std::nullopt;
  return std::string(page.data(), static_cast<size_t>(length));
}

std::optional<std::string> Sysfs::text(std::string_view name) const {
  constexpr std::string_view kBlank(" \t\r\n\0", 5);  // Archivers pad these files with zeros.
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string content = bytes(name).value_or("");
  if (content.starts_with(kByteOrderMark)) content.erase(0, kByteOrderMark.size());
  content.erase(content.find_last_not_of(kBlank) + 1);
  content.erase(0, content.find_first_not_of(kBlank));
  return content.empty() ? std::nullopt : std::optional(content);
}

std::optional<uint64_t> Sysfs::number(std::string_view name) const {
  return leading_number(text(name).value_or(""));
}

std::vector<std::string> Sysfs::list(std::string_view name) const {
  std::vector<std::string> names;
  if (!is_live() && !has(name)) return names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(at(name).path_.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end(),
            [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return names;
}

std::optional<uint64_t> leading_number(std::string_view text) {
  const bool hex = text.starts_with("0x");
  if (hex) text.remove_prefix(2);
  uint64_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value, hex ? 16 : 10);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  if (at == std::string_view::npos || at + key.size() == text.size()) return std::nullopt;
  return leading_number(text.substr(at + key.size() + 1));
}

}  // namespace uctool
