#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "results/field.h"
#include "results/output_file.h"

namespace uctool {

/// One cell. The first alternative is "not measured".
using Value = std::variant<std::monostate, bool, uint64_t, double, std::string>;

template <class T>
Value value_of(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}
inline Value value_of(std::string_view text) { return text.empty() ? Value() : Value(std::string(text)); }
/// RFC 3339, in UTC, to the millisecond.
Value timestamp(std::chrono::system_clock::time_point time = std::chrono::system_clock::now());
/// As CSV shows it.
std::string plain_text(const Value& value);
nlohmann::ordered_json text_or_null(const std::string& text);

struct Column {
  std::string key;                              ///< In CSV and JSON; empty if it is only for the table.
  std::string title;                            ///< In the table; empty to leave it out there.
  int width = 0;                                ///< In the table. Negative aligns left.
  std::string (*show)(const Value&) = nullptr;  ///< For the table, where it differs from plain_text().
};

/// Prometheus has samples in place of rows, so it has no Sink: see prometheus.h.
enum class Format : uint8_t { kTable, kCsv, kJson, kJunit, kPrometheus };

/// Writes rows as they come, in one format.
class Sink {
 public:
  Sink(std::vector<Column> columns, OutputFile& file) : columns_(std::move(columns)), file_(file) {}
  virtual ~Sink() = default;

  /// The run has started. `heading` is for the table, and `context` for JSON.
  void begin(const std::vector<std::string>& heading, const nlohmann::ordered_json& context) {
    begun_ = true;
    write_start(heading, context);
  }
  bool begun() const { return begun_; }
  /// One value for each column. A `failure` row does not by itself replace an earlier file.
  void row(const std::vector<Value>& values, bool failure = false) {
    write_row(values);
    if (!failure) file_.replace();
  }
  /// Adds to JSON's context what was not known at the start.
  virtual void annotate(const nlohmann::ordered_json& /*more*/) {}
  /// Leaves valid output, whether or not the run started. `error` is what stopped it, if anything did.
  virtual void end(const Error* error) = 0;

 protected:
  std::vector<Column> columns_;
  OutputFile& file_;

 private:
  virtual void write_row(const std::vector<Value>& values) = 0;
  virtual void write_start(const std::vector<std::string>& heading,
                           const nlohmann::ordered_json& context) = 0;

  bool begun_ = false;
};

std::unique_ptr<Sink> make_sink(Format format, std::vector<Column> columns, OutputFile& file);

/// Calls `produce()` and then ends the sink, also if that throws. A run that could not start, and
/// measured nothing, leaves an earlier file alone.
void fill_sink(Sink& sink, const OutputFile& file, const std::function<void()>& produce);

}  // namespace uctool
