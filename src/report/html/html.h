#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/verdict.h"

namespace uctool::report {

/// Markup. Whatever is put into it is escaped, unless it is a number or markup itself.
class Html {
  template <class T>
  using Safe = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;

 public:
  template <class... Values>
  Html& add(fmt::format_string<Safe<Values>...> markup, const Values&... values) {
    text_ += fmt::format(markup, safe(values)...);
    return *this;
  }
  bool empty() const { return text_.empty(); }
  const std::string& text() const { return text_; }

 private:
  template <class T>
  static Safe<T> safe(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, Html>) {
      return value.text_;
    } else {
      return escaped(value);
    }
  }
  static std::string escaped(std::string_view text);

  std::string text_;
};

/// The most rows in a table. Callers put first those that matter most.
inline constexpr size_t kTableRows = 300;

/// A title that starts with '>' is of a column of numbers. `left_out` rows are mentioned below the table.
Html table(std::initializer_list<std::string_view> titles, const Html& rows, size_t left_out = 0);
/// A part that opens on a click, or nothing if the body is empty.
Html folded(std::string_view summary, const Html& body);

/// A word in the colour of its grade.
Html badge(std::string_view word, Verdict grade);
/// The CSS class of a grade's colour.
std::string_view colour(Verdict grade);

/// "4,096".
std::string with_commas(size_t count);
/// "1 row" or "4,096 rows".
std::string counted(size_t count, std::string_view noun);

}  // namespace uctool::report
