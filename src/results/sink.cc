#include "results/sink.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "results/junit_sink.h"

namespace uctool {
namespace {

using Json = nlohmann::ordered_json;

class TableSink final : public Sink {
 public:
  using Sink::Sink;

  void write_start(const std::vector<std::string>& heading, const Json& /*context*/) override {
    std::string text;
    for (const std::string& line : heading) text += printable(line) + "\n";
    if (!heading.empty()) text += "\n";
    file_.append(text + line([&](size_t i) { return columns_[i].title; }));
  }

  void write_row(const std::vector<Value>& values) override {
    file_.append(line([&](size_t i) {
      if (std::holds_alternative<std::monostate>(values[i])) return std::string("-");
      return printable((columns_[i].show != nullptr ? columns_[i].show : plain_text)(values[i]));
    }));
  }

  void end(const Error* /*error*/) override { file_.write(); }

 private:
  template <class Cell>
  std::string line(Cell cell) const {
    std::string text;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      if (column.title.empty()) continue;
      const std::string content = cell(i);
      const std::string padding(
          static_cast<size_t>(std::max(0, std::abs(column.width) - static_cast<int>(content.size()))), ' ');
      const std::string shown = colour_ && column.key == name(field::kStatus) ? coloured(content) : content;
      text += column.width < 0 ? shown + padding : padding + shown;
      text += "  ";
    }
    return text.erase(text.find_last_not_of(' ') + 1) + "\n";
  }

  static std::string coloured(const std::string& status) {
    if (status == "status") return status;
    const bool good = status == "pass" || status == "ok";
    const bool bad = status == "corrupt" || status == "error" || status == "fail";
    return fmt::format("\033[{}m{}\033[0m", good ? 32 : bad ? 31 : 33, status);
  }

  bool colour_ = wants_colour(file_.fd());
};

class CsvSink final : public Sink {
 public:
  using Sink::Sink;

  void write_start(const std::vector<std::string>& /*heading*/, const Json& /*context*/) override {
    std::vector<Value> keys;
    keys.reserve(columns_.size());
    for (const Column& column : columns_) keys.emplace_back(column.key);
    write_row(keys);
  }

  void write_row(const std::vector<Value>& values) override {
    std::vector<std::string> fields;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i].key.empty()) fields.push_back(field(values[i]));
    }
    file_.append(fmt::format("{}\r\n", fmt::join(fields, ",")));
  }

  void end(const Error* /*error*/) override {
    if (!begun()) begin({}, {});
    file_.write();
  }

 private:
  static std::string field(const Value& value) {
    if (!std::holds_alternative<std::string>(value)) return plain_text(value);
    std::string text = printable(std::get<std::string>(value));
    // A spreadsheet would run a cell that starts with one of these as a formula.
    if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
    if (text.find_first_of(",\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + "\"";
  }
};

/// Writes each row as it comes, so that a long run holds none of them.
class JsonSink final : public Sink {
 public:
  using Sink::Sink;

  void write_start(const std::vector<std::string>& /*heading*/, const Json& context) override {
    Json first = {{"schema", 1}};
    if (!context.is_null()) first.update(context);
    file_.append("{\n" + members(first) + ",\n  \"results\": [");
  }

  void write_row(const std::vector<Value>& values) override {
    Json row = Json::object();
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].key.empty()) continue;
      Json& cell = row[columns_[i].key];
      std::visit(
          [&]<class T>(const T& value) {
            if constexpr (!std::is_same_v<T, std::monostate>) cell = value;
          },
          values[i]);
    }
    file_.append((std::exchange(any_row_, true) ? ",\n    " : "\n    ") + text(row, -1));
  }

  void annotate(const Json& more) override { last_.update(more); }

  void end(const Error* error) override {
    last_["error"] = error == nullptr ? Json()
                                      : Json{{"message", error->what()},
                                             {"far_end", text_or_null(error->end)},
                                             {"stage", text_or_null(error->stage)},
                                             {"remedy", text_or_null(error->remedy)}};
    if (!begun()) begin({}, Json());
    file_.write("\n  ],\n" + members(last_) + "\n}\n");
  }

 private:
  static std::string text(const Json& value, int indent) {
    return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  }
  /// The lines between the braces of an object that is not empty.
  static std::string members(const Json& object) {
    const std::string whole = text(object, 2);
    return whole.substr(2, whole.size() - 4);
  }

  bool any_row_ = false;
  Json last_ = Json::object();
};

}  // namespace

std::string plain_text(const Value& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string();
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

Value timestamp(std::chrono::system_clock::time_point time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(second)),
                     std::chrono::floor<std::chrono::milliseconds>(time - second).count());
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::unique_ptr<Sink> make_sink(Format format, std::vector<Column> columns, OutputFile& file) {
  if (format == Format::kCsv) return std::make_unique<CsvSink>(std::move(columns), file);
  if (format == Format::kJson) return std::make_unique<JsonSink>(std::move(columns), file);
  if (format == Format::kJunit) return make_junit_sink(std::move(columns), file);
  return std::make_unique<TableSink>(std::move(columns), file);
}

void fill_sink(Sink& sink, const OutputFile& file, const std::function<void()>& produce) {
  try {
    produce();
  } catch (const std::exception&) {
    const Error error = current_error();
    const bool started = sink.begun() && error.fault != Fault::kCannotStart && error.fault != Fault::kMisuse;
    if (started || !file.holds_earlier_file()) sink.end(&error);
    throw Error(error);
  }
  sink.end(nullptr);
}

}  // namespace uctool
