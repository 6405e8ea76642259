#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <span>

#include "base/error.h"
#include "results/read/readers.h"

namespace uctool::report {
namespace {

constexpr size_t kMaxCellBytes = 1 << 20;
/// A line that names this many of our columns is a header. Titles above it name fewer.
constexpr size_t kHeaderNames = 3;

/// libcsv, which calls `cell(text)` and `end_line(terminator)` of the handler.
template <class Handler>
class Parser {
 public:
  Parser(char delimiter, Handler& handler) : handler_(handler) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&parser_); }

  /// An empty text ends the input. Returns false if a quote is misplaced.
  bool feed(std::string_view text) {
    const bool fine =
        text.empty() ? csv_fini(&parser_, on_cell, on_line, this) == 0
                     : csv_parse(&parser_, text.data(), text.size(), on_cell, on_line, this) == text.size();
    if (failure_) std::rethrow_exception(failure_);
    return fine && csv_get_buffer_size(&parser_) <= kMaxCellBytes;
  }

 private:
  /// An exception must not pass through C.
  template <class Call>
  static void guarded(void* self, Call call) {
    Parser& parser = *static_cast<Parser*>(self);
    try {
      if (!parser.failure_) call(parser.handler_);
    } catch (...) {
      parser.failure_ = std::current_exception();
    }
  }
  static void on_cell(void* text, size_t size, void* self) {
    guarded(self, [&](Handler& handler) { handler.cell({static_cast<const char*>(text), size}); });
  }
  static void on_line(int terminator, void* self) {
    guarded(self, [&](Handler& handler) { handler.end_line(terminator); });
  }

  csv_parser parser_{};
  Handler& handler_;
  std::exception_ptr failure_;
};

/// The delimiter under which the start of the file has a header, or 0.
char find_delimiter(std::string_view start) {
  struct Search {
    size_t names = 0;
    bool found = false;
    void cell(std::string_view text) { found |= !found && field_named(text) && ++names >= kHeaderNames; }
    void end_line(int /*terminator*/) { names = 0; }
  };
  for (const char delimiter : {',', ';', '\t', '|'}) {
    Search search;
    Parser parser(delimiter, search);
    if (parser.feed(start)) parser.feed({});
    if (search.found) return delimiter;
  }
  return 0;
}

/// Turns lines into rows. A header may come again, where runs were appended to one file.
class Table {
 public:
  Table(char delimiter, const RowHandler& take) : take_(take) {
    row_.decimal_mark = delimiter == ';' ? ',' : '.';
  }

  void cell(std::string_view text) {
    // Drop the apostrophe by which CsvSink keeps a cell from being run as a formula.
    if (text.size() > 1 && text[0] == '\'' && text.find_first_of("=+-@") == 1) text.remove_prefix(1);
    if (count_ == cells_.size()) cells_.emplace_back();
    cells_[count_++] = text;
    if (!text.empty()) used_ = count_;
  }

  void end_line(int terminator) {
    const bool crlf = std::exchange(terminator_, terminator) == '\r' && terminator == '\n' && count_ == 0;
    if (used_ != 0 && !cells_[0].starts_with('#')) {
      if (is_header()) {
        take_header();
      } else if (!columns_.empty()) {
        take_row();
      }
    }
    count_ = used_ = 0;
    if (!crlf) ++line_;
  }

  size_t line() const { return line_; }

 private:
  bool is_header() const {
    const std::span cells(cells_.data(), used_);
    // A line with a number is no header, which spares looking up its cells' names.
    const auto numeric = [](const std::string& cell) { return cell[0] >= '0' && cell[0] <= '9'; };
    if (!columns_.empty() && std::ranges::any_of(cells, numeric)) return false;
    const auto names = static_cast<size_t>(
        std::ranges::count_if(cells, [](const std::string& cell) { return field_named(cell).has_value(); }));
    return names >= kHeaderNames;
  }

  void take_header() {
    columns_.clear();
    row_.columns.reset();
    row_.clear();
    for (size_t i = 0; i < used_; ++i) {
      const std::optional<Field> field = columns_.emplace_back(field_named(cells_[i]));
      if (!field) continue;
      if (row_.columns[*field])
        throw Error(Fault::kMisuse, fmt::format("two columns are called {}", name(*field)));
      row_.columns.set(*field);
    }
    width_ = count_;
  }

  void take_row() {
    if (used_ > width_)
      throw Error(Fault::kMisuse, fmt::format("it has {} cells, and the header has {}", used_, width_));
    if (count_ < columns_.size() && terminator_ < 0) throw Error(Fault::kMisuse, "the file is cut short");
    row_.clear();
    for (size_t i = 0; i < std::min(used_, columns_.size()); ++i) {
      if (const std::optional<Field> field = columns_[i]) row_.set(*field, cells_[i]);
    }
    take_(row_);
  }

  const RowHandler& take_;
  std::vector<std::optional<Field>> columns_;
  size_t width_ = 0;
  std::vector<std::string> cells_;
  size_t count_ = 0;  ///< How many cells this line has so far.
  size_t used_ = 0;   ///< The same, without the empty ones at its end.
  size_t line_ = 1;
  int terminator_ = 0;
  Row row_;
};

}  // namespace

void read_csv(Input& input, const RowHandler& take) {
  const char delimiter = find_delimiter(input.piece());
  if (delimiter == 0) {
    throw Error(Fault::kMisuse, "it is not JSON, and has no CSV header with the columns of a result",
                "a report reads what a run wrote with --csv or --json, and not its table");
  }
  Table table(delimiter, take);
  Parser parser(delimiter, table);
  for (bool last = false; !last; input.advance()) {
    last = input.piece().empty();
    try {
      if (!parser.feed(input.piece())) throw Error(Fault::kMisuse, "a quote is misplaced or never closed");
    } catch (const Error& error) {
      throw Error(error.fault, fmt::format("line {}: {}", table.line(), error.what()), error.remedy);
    }
  }
}

}  // namespace uctool::report
