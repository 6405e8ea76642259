#include "results/read/row.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/units.h"
#include "results/show.h"

namespace uctool::report {
namespace {

using field::kFields;
using field::Type;

constexpr double kMaxNumber = 1e18;
constexpr const char* kPlainNumbers = "format the spreadsheet's cells as General, and save it again";

template <class Found>
[[noreturn]] void reject(Field field, const Found& found, std::string_view why, const char* remedy = "") {
  throw Error(Fault::kMisuse,
              fmt::format("{} is '{:.60}', which {}", name(field), fmt::format("{}", found), why), remedy);
}

bool is_size(Field field) { return field == kSize || field == kLatSize || field == kWorkingSet; }

Verdict parse_status(std::string_view text) {
  const auto* found = std::ranges::find(kVerdictNames, lower_case(text));
  if (found == kVerdictNames.end()) reject(kStatus, text, "is no status that this release knows");
  return static_cast<Verdict>(found - kVerdictNames.begin());
}

/// "1,234" and "1.234" are each a thousand in some countries and about one in others.
bool may_be_thousands(std::string_view text, char mark) {
  return text.size() >= 5 && text.size() <= 7 && text[0] != '0' && text[text.size() - 4] == mark &&
         text.find_first_of("eE") == std::string_view::npos;
}

/// Whether a whole number is written with fewer digits than it has, as in 1.05E+06.
bool may_be_rounded(std::string_view text, double value) {
  const size_t exponent = text.find_first_of("eE");
  if (exponent == std::string_view::npos) return false;
  const auto digits =
      std::ranges::count_if(text.substr(0, exponent), [](char c) { return c >= '0' && c <= '9'; });
  return value >= std::pow(10, static_cast<double>(digits));
}

}  // namespace

Fields fields(std::initializer_list<Field> list) {
  Fields set;
  for (const Field field : list) set.set(field);
  return set;
}

std::string column_names(const Fields& set) {
  std::string names;
  for (size_t i = 0; i < kFieldCount; ++i) {
    if (set[i]) names += fmt::format("{}{}", names.empty() ? "" : ", ", kFields[i].name);
  }
  return (set.count() == 1 ? "the column " : "the columns ") + names;
}

std::optional<Field> field_named(std::string_view text) {
  std::string plain = lower_case(trimmed(text));
  std::ranges::replace(plain, ' ', '_');
  const auto* found = std::ranges::find(kFields, plain, &field::Info::name);
  if (found == kFields.end()) return std::nullopt;
  return static_cast<Field>(found - kFields.begin());
}

std::string show(Unit unit, double value) {
  if (!measured(value)) return "–";
  return (unit == Unit::kBandwidth ? show_bits : unit == Unit::kRate ? show_rate : show_time)(value);
}

void Row::clear() {
  for (std::string& text : texts_) text.clear();
  numbers_.fill(kNothing);
  status_ = Verdict::kUnmeasured;
}

void Row::set(Field field, std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return;
  const Type type = kFields[field].type;
  if (field == kStatus) {
    status_ = parse_status(text);
    texts_[field] = name(status_);
  } else if (type == Type::kText) {
    texts_[field] = text;
  } else if (type == Type::kWord) {
    texts_[field] = lower_case(text);
  } else if (type == Type::kFlag) {
    const std::string word = lower_case(text);
    const bool yes = word == "true" || word == "1" || word == "yes";
    if (!yes && word != "false" && word != "0" && word != "no")
      reject(field, text, "is neither true nor false");
    numbers_[field] = yes ? 1 : 0;
  } else {
    set(field, parse_number(field, text));
  }
}

void Row::set(Field field, double value) {
  const Type type = kFields[field].type;
  if (type != Type::kWhole && type != Type::kReal) return set(field, fmt::format("{}", value));
  if (!(value >= 0 && value <= kMaxNumber)) reject(field, value, "is not from 0 to 1e18");
  if (type == Type::kWhole && value != std::floor(value)) reject(field, value, "is not whole", kPlainNumbers);
  numbers_[field] = std::abs(value);
}

double Row::parse_number(Field field, std::string_view text) const {
  if (may_be_thousands(text, decimal_mark == '.' ? ',' : '.'))
    reject(field, text, "may hold thousands or decimals", kPlainNumbers);
  std::string with_point;
  std::string_view digits = text;
  if (const size_t comma = text.find(','); comma != std::string_view::npos)
    digits = with_point.assign(text).replace(comma, 1, ".");
  double value = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || rest != digits.data() + digits.size())
    reject(field, text, "is not a plain number", kPlainNumbers);
  if (is_size(field) && may_be_rounded(text, value))
    reject(field, text, "may have been rounded", kPlainNumbers);
  return value;
}

std::string Row::shown(Field field) const {
  const Type type = kFields[field].type;
  const double value = numbers_[field];
  if (!measured(value)) return texts_[field];
  if (type == Type::kFlag) return value != 0 ? "true" : "";
  return is_size(field) ? format_size(static_cast<uint64_t>(value)) : fmt::format("{}", value);
}

std::string Row::key(const Fields& among) const {
  std::string key;
  key.reserve(128);
  const auto append = [&](auto value) { key.append(reinterpret_cast<const char*>(&value), sizeof value); };
  for (size_t i = 0; i < kFieldCount; ++i) {
    if (!among[i]) continue;
    if (kFields[i].type <= Type::kWord) {
      append(static_cast<uint32_t>(texts_[i].size()));
      key += texts_[i];
    } else {
      append(numbers_[i]);
    }
  }
  return key;
}

std::string Row::label(const Fields& among) const {
  std::string label;
  for (size_t i = 0; i < kFieldCount; ++i) {
    const std::string value = among[i] ? shown(static_cast<Field>(i)) : "";
    if (value.empty() || (i == kOp && among[kTest] && value == texts_[kTest])) continue;
    label += (label.empty() ? "" : ", ") + fmt::format(fmt::runtime(kFields[i].label), value);
  }
  return label;
}

Fields Row::differences(const Row& other) const {
  Fields different;
  for (size_t i = 0; i < kFieldCount; ++i) {
    different[i] = texts_[i] != other.texts_[i] || (numbers_[i] != other.numbers_[i] &&
                                                    (measured(numbers_[i]) || measured(other.numbers_[i])));
  }
  return different;
}

}  // namespace uctool::report
