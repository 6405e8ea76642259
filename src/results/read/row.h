#pragma once

#include <array>
#include <bitset>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/verdict.h"
#include "results/field.h"

namespace uctool::report {

using field::Field;
using enum Field;
using Fields = std::bitset<kFieldCount>;

Fields fields(std::initializer_list<Field> list);
/// "the column tl" or "the columns tl, op".
std::string column_names(const Fields& set);
/// The field that a column's heading names, in any case and with spaces or underscores.
std::optional<Field> field_named(std::string_view text);

/// The value of a number that was not measured.
inline constexpr double kNothing = NAN;
inline bool measured(double value) { return !std::isnan(value); }

enum class Unit : uint8_t { kBandwidth, kRate, kTime };
/// Bytes a second, operations a second or nanoseconds, as a table shows them.
std::string show(Unit unit, double value);

/// One row of a result file. The setters throw a Fault::kMisuse that names the column and quotes the value.
class Row {
 public:
  Row() { clear(); }

  void clear();
  /// Reads numbers and truth values in the forms that spreadsheets write.
  void set(Field field, std::string_view text);
  void set(Field field, double value);

  /// The value in a column of text.
  const std::string& text(Field field) const { return texts_[field]; }
  /// The value in a column of numbers or truth values, or kNothing.
  double number(Field field) const { return numbers_[field]; }
  /// The value in any column, for people.
  std::string shown(Field field) const;
  /// kUnmeasured if the cell is empty.
  Verdict status() const { return status_; }
  Verdict grade() const { return rounded(status_); }

  /// A key for maps, equal for two rows exactly if they agree in these fields.
  std::string key(const Fields& among) const;
  /// Names the row by those of the fields that are not empty, as in "put, size 4K".
  std::string label(const Fields& among) const;
  /// The fields in which the two rows differ.
  Fields differences(const Row& other) const;

  Fields columns;  ///< The columns that the file has, even if this row's cells are empty.
  char decimal_mark = '.';

 private:
  double parse_number(Field field, std::string_view text) const;

  std::array<std::string, kFieldCount> texts_;
  std::array<double, kFieldCount> numbers_{};
  Verdict status_ = Verdict::kUnmeasured;
};

}  // namespace uctool::report
