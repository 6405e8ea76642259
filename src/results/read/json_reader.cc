#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "results/read/json_context.h"
#include "results/read/readers.h"

// RapidJSON reads the stream, since a fabric's file has gigabytes of rows. What surrounds them is kept whole.
namespace uctool::report {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxDepth = 64;
/// How many of a row's keys have their Field cached.
constexpr size_t kMaxRemembered = 256;

// Stream and Handler implement RapidJSON's concepts, which fix their members' names.
class Stream {
 public:
  using Ch = char;

  explicit Stream(Input& input) : input_(input) { start_piece(); }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ >= end_) [[unlikely]]
      next_piece();
    return taken;
  }
  size_t Tell() const { return before_ + static_cast<size_t>(next_ - input_.piece().data()); }
  bool ended() const { return input_.piece().empty(); }

  // RapidJSON requires these, but calls them only when it parses in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*c*/) {}
  static size_t PutEnd(char* /*begin*/) { return 0; }

 private:
  void start_piece() {
    next_ = input_.piece().data();
    end_ = next_ + input_.piece().size();
  }
  [[gnu::noinline]] void next_piece() {
    before_ += input_.piece().size();
    input_.advance();
    start_piece();
  }

  Input& input_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  size_t before_ = 0;
};

class Handler {
 public:
  explicit Handler(const RowHandler& take) : take_(take) {}

  bool Null() { return in_results_ ? cell(std::string_view()) : keep(nullptr); }
  bool Bool(bool value) {
    return in_results_ ? cell(std::string_view(value ? "true" : "false")) : keep(value);
  }
  bool Int(int value) { return number(value); }
  bool Uint(unsigned value) { return number(value); }
  bool Int64(int64_t value) { return number(value); }
  bool Uint64(uint64_t value) { return number(value); }
  bool Double(double value) { return number(value); }
  static bool RawNumber(const char* /*text*/, unsigned /*size*/, bool /*copy*/) { return false; }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    return in_results_ ? cell(std::string_view(text, size)) : keep(std::string(text, size));
  }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    if (!in_results_) {
      key_.assign(text, size);
    } else if (depth_ == kRowDepth) {
      name_cell({text, size});
    }
    return true;
  }
  bool StartObject() { return open(Json::value_t::object); }
  bool StartArray() { return open(Json::value_t::array); }
  bool EndObject(unsigned /*members*/) { return close(); }
  bool EndArray(unsigned /*elements*/) { return close(); }

  Json context;
  size_t row_number = 0;  ///< From 1 while in the results.

 private:
  static constexpr size_t kRowDepth = 3;

  template <class Number>
  bool number(Number value) {
    return in_results_ ? cell(static_cast<double>(value)) : keep(value);
  }

  template <class Value>
  bool cell(Value value) {
    if (depth_ < kRowDepth) throw Error(Fault::kMisuse, "the results are not all objects");
    if (field_) row_.set(*field_, value);
    return true;
  }

  /// Every row has the same keys in the same order, so the last row's are tried first.
  void name_cell(std::string_view key) {
    auto& [remembered, field] = names_[cells_++ % kMaxRemembered];
    if (remembered != key) {
      remembered = key;
      field = field_named(key);
    }
    field_ = field;
    if (field) row_.columns.set(*field);
  }

  Json& place() {
    if (open_.empty()) return context;
    Json& parent = *open_.back();
    if (parent.is_object()) return parent[key_];
    parent.push_back(nullptr);
    return parent.back();
  }
  bool keep(Json value) {
    place() = std::move(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (++depth_ > kMaxDepth) throw Error(Fault::kMisuse, "it is nested too deeply to be a result");
    if (!in_results_) {
      open_.push_back(&(place() = Json(kind)));
      in_results_ = depth_ == 2 && key_ == "results" && kind == Json::value_t::array;
      if (in_results_ && context.contains("schema")) check_schema(context);
    } else if (depth_ == kRowDepth) {
      ++row_number;
      row_.clear();
      cells_ = 0;
      field_.reset();
    } else if (field_) {
      throw Error(Fault::kMisuse, fmt::format("{} is not a single value", name(*field_)));
    }
    return true;
  }

  bool close() {
    if (in_results_ && depth_ == kRowDepth) take_(row_);
    if (--depth_ < open_.size()) {
      open_.pop_back();
      in_results_ = false;
      row_number = 0;
    }
    return true;
  }

  const RowHandler& take_;
  size_t depth_ = 0;
  std::vector<Json*> open_;
  std::string key_;
  bool in_results_ = false;
  std::array<std::pair<std::string, std::optional<Field>>, kMaxRemembered> names_;
  size_t cells_ = 0;
  std::optional<Field> field_;
  Row row_;
};

}  // namespace

Context read_json(Input& input, const RowHandler& take) {
  Stream stream(input);
  Handler handler(take);
  rapidjson::ParseResult result;
  try {
    result = rapidjson::Reader().Parse(stream, handler);
  } catch (const Error& error) {
    if (handler.row_number == 0) throw;
    throw Error(error.fault, fmt::format("result {}: {}", handler.row_number, error.what()), error.remedy);
  }
  if (result.IsError() && stream.ended())
    throw Error(Fault::kMisuse, "its JSON is cut short",
                "the run may have been killed, or may still be going");
  if (result.IsError()) {
    throw Error(Fault::kMisuse, fmt::format("it is not valid JSON at byte {}: {}", result.Offset(),
                                            rapidjson::GetParseError_En(result.Code())));
  }
  check_schema(handler.context);
  return context_of(handler.context);
}

}  // namespace uctool::report
