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

namespace uctool::report {

/// The columns that a report uses. It passes over any others.
// clang-format off
enum Field : uint8_t {
  kTest, kOp, kLayout, kTl, kDevice, kPeer, kSize, kSeconds, kOpsPerS, kBytesPerS,
  kLatKind, kLatP50, kLatP99, kLatP999, kLatMax, kStatus, kDepth, kQps, kThreads, kBidirectional, kInterval,
  kWorkingSet, kMem, kPeerMem, kSource, kRail, kLatSize, kRetest,
  kScenario, kReason,
  kHost, kPort, kCheck, kFound, kAdvice,
  kMethod, kAccess, kPass, kRegP50, kDeregP50,
  kFieldCount
};
// clang-format on
using Fields = std::bitset<kFieldCount>;

Fields fields(std::initializer_list<Field> list);
std::string_view name(Field field);
/// "the column tl" or "the columns tl, op".
std::string column_names(const Fields& set);
/// Forgives case, and spaces for underscores.
std::optional<Field> field_named(std::string_view text);

/// What was not measured.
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

  /// Of a column of text.
  const std::string& text(Field field) const { return texts_[field]; }
  /// Of a column of numbers or truth values.
  double number(Field field) const { return numbers_[field]; }
  /// Of any column, for people.
  std::string shown(Field field) const;
  /// kUnmeasured if the cell is empty.
  Verdict status() const { return status_; }
  Verdict grade() const { return rounded(status_); }

  /// Equal for rows that agree in these fields, and only for them.
  std::string key(const Fields& among) const;
  /// Those of the fields that are not empty, for people.
  std::string label(const Fields& among) const;
  /// Where the two differ.
  Fields differences(const Row& other) const;

  Fields columns;  ///< Which the file has, empty or not.
  char decimal_mark = '.';

 private:
  double parse_number(Field field, std::string_view text) const;

  std::array<std::string, kFieldCount> texts_;
  std::array<double, kFieldCount> numbers_{};
  Verdict status_ = Verdict::kUnmeasured;
};

}  // namespace uctool::report
