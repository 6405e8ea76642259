#include "cli/commands/fabric/hosts.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/units.h"
#include "fabric/analysis/schedule.h"

namespace uctool {
namespace {

constexpr size_t kMaxFile = 16 << 20;
constexpr size_t kMaxWord = 64 << 10;
constexpr size_t kMaxName = 320;
constexpr size_t kMaxDigits = 9;
/// A file may repeat a range, but not without end.
constexpr size_t kMaxMentions = 4 << 20;
constexpr auto kNone = std::string_view::npos;

[[noreturn]] void reject_host(std::string_view word, std::string_view why) {
  throw Error(Fault::kMisuse, fmt::format("'{}' {}", word.substr(0, 80), why));
}

[[noreturn]] void too_many() {
  throw Error(Fault::kMisuse, fmt::format("there are more than {} hosts", fabric::kMaxHosts));
}

bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= kMaxDigits && text.find_first_not_of("0123456789") == kNone;
}

/// The resolver would take 10.0.0.010 for 10.0.0.8, and 8.0 for 8.0.0.0.
bool is_odd_address(const std::string& host) {
  in_addr address{};
  return host.find_first_not_of("0123456789.") == kNone && inet_pton(AF_INET, host.c_str(), &address) != 1;
}

/// "1,03-05" gives 1, 03, 04 and 05.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view word) {
  std::vector<std::string> numbers;
  for (const std::string& range : split_list(ranges)) {
    const size_t dash = range.find('-');
    const std::string first(trimmed(std::string_view(range).substr(0, dash)));
    const std::string last(dash == kNone ? first : trimmed(std::string_view(range).substr(dash + 1)));
    if (!is_number(first) || !is_number(last) || std::stoul(last) < std::stoul(first))
      reject_host(word, "has a range that is not like [1-4] or [01-16,20]");
    for (size_t number = std::stoul(first); number <= std::stoul(last); ++number) {
      if (numbers.size() == fabric::kMaxHosts) too_many();
      numbers.push_back(fmt::format("{:0{}}", number, first.size()));
    }
  }
  return numbers;
}

std::vector<std::string> expand(std::string_view word) {
  std::vector<std::string> names = {""};
  for (std::string_view rest = word; !rest.empty();) {
    const size_t open = rest.find('[');
    const size_t close = rest.find(']', open);
    if (open != kNone && close == kNone) reject_host(word, "has a [ without a ]");
    const std::vector<std::string> numbers =
        open == kNone ? std::vector<std::string>(1)
                      : expand_ranges(rest.substr(open + 1, close - open - 1), word);
    if (names.size() * numbers.size() > fabric::kMaxHosts) too_many();
    if (names[0].size() + rest.substr(0, open).size() > kMaxName)
      reject_host(word, "is too long for a host name");
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers)
        longer.push_back(fmt::format("{}{}{}", name, rest.substr(0, open), number));
    }
    names = std::move(longer);
    rest = open == kNone ? "" : rest.substr(close + 1);
  }
  return names;
}

/// Splits at spaces, commas, semicolons and quotes, but not inside brackets or around the "=" of a setting.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  bool inside = false;
  for (const char c : line) {
    inside = c == '[' || (inside && c != ']');
    if (c == '=' && words.back().empty() && words.size() > 1) words.pop_back();
    if (inside || std::string_view(" \t,;\"").find(c) == kNone) {
      words.back() += c;
    } else if (!words.back().empty() && !words.back().ends_with('=')) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

class HostList {
 public:
  void add_line(std::string_view line) {
    const std::vector<std::string> words = words_of(line.substr(0, line.find('#')));
    for (size_t i = 0; i < words.size(); ++i) {
      if (i == 0 || !(is_number(words[i]) || words[i].find('=') != kNone)) add_word(words[i]);
    }
  }

  std::vector<std::string> names;

 private:
  void add_word(std::string_view word) {
    if (word.size() > kMaxWord) reject_host(word, "is too long");
    const auto colons = std::count(word.begin(), word.end(), ':');
    if (colons == 1 && is_number(word.substr(word.find(':') + 1))) {
      word = word.substr(0, word.find(':'));
    } else if (colons == 1) {
      reject_host(word, "is not a host name, a range such as node[1-4], or either with :SLOTS");
    }
    if (colons > 1 && word.starts_with('[') && word.ends_with(']')) word = word.substr(1, word.size() - 2);
    for (std::string& name : expand(word)) add_name(std::move(name));
  }

  void add_name(std::string name) {
    const auto plain = [](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || std::string_view(".-_@:%").find(c) != kNone;
    };
    if (name.empty() || name.starts_with('-') || is_number(name) ||
        !std::all_of(name.begin(), name.end(), plain))
      reject_host(name, "is not a host name");
    if (is_odd_address(name.substr(name.rfind('@') + 1)))
      reject_host(name, "is not an IPv4 address: that is four numbers up to 255, with no leading zeros");
    if (seen_.insert(lower_case(name)).second) names.push_back(std::move(name));
    if (names.size() > fabric::kMaxHosts || ++mentions_ > kMaxMentions) too_many();
  }

  std::set<std::string> seen_;
  size_t mentions_ = 0;
};

/// Errors name the line if there is a `path`.
std::vector<std::string> parse_lines(std::string_view text, const std::string& path) {
  HostList list;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      list.add_line(text.substr(0, end));
    } catch (const Error& error) {
      if (path.empty()) throw;
      throw Error(error.fault, fmt::format("{}, line {}: {}", path, number, error.what()));
    }
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return std::move(list.names);
}

}  // namespace

std::vector<std::string> parse_hosts(std::string_view text) { return parse_lines(text, ""); }

std::vector<std::string> read_hostfile(const std::string& path) {
  std::ifstream stream(path);
  std::string text(kMaxFile + 1, '\0');
  if (!stream || stream.read(text.data(), std::ssize(text)).bad()) {
    const int code = errno;
    throw Error(Fault::kMisuse, call_failed("reading " + path, code).what());
  }
  text.resize(static_cast<size_t>(stream.gcount()));
  if (text.size() > kMaxFile || text.find('\0') != kNone)
    throw Error(Fault::kMisuse, path + " is not UTF-8 text of at most 16 MiB", "save it as plain text");
  return parse_lines(std::string_view(text).substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0), path);
}

}  // namespace uctool
