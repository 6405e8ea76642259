#include "report/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace uctool::report {
namespace {

/// The most rows that are kept whole. Intervals and a fabric's flows are kept smaller, and do not count.
constexpr size_t kMaxRows = 100'000;

struct FileShape {
  Kind kind;
  Fields signs;  ///< Any of these columns tells the kind.
  Fields needed;
  Fields wanted;  ///< A report without these shows less, and says so.
};

const FileShape& shape_of(const Fields& columns) {
  static const std::array<FileShape, 5> shapes = {
      {{Kind::kFabric, fields({kSource, kRail, kRetest, kLatSize}), fields({kSource, kPeer, kStatus}),
        fields({kTl, kSize, kBytesPerS, kLatP50, kRail})},
       {Kind::kWorkload, fields({kTest, kOp, kBytesPerS, kLatP50}), fields({kTest, kOp, kSize, kStatus}),
        fields({kTl, kSeconds, kBytesPerS, kOpsPerS, kLatKind, kLatP50, kLatP99, kLatP999, kInterval})},
       {Kind::kRegistration, fields({kRegP50, kDeregP50, kMethod}), fields({kMethod, kPass, kSize}),
        fields({kRegP50, kDeregP50})},
       {Kind::kScenarios, fields({kScenario}), fields({kScenario, kStatus}), fields({kTl, kReason})},
       {Kind::kChecks, fields({kCheck}), fields({kCheck, kStatus}), fields({kHost, kFound, kAdvice})}}};
  const auto* found =
      std::ranges::find_if(shapes, [&](const FileShape& shape) { return (shape.signs & columns).any(); });
  if (found == shapes.end())
    throw Error(Fault::kMisuse, "these are not the columns of a workload, or of fabric, reg, test or doctor");
  return *found;
}

/// A row that names no memory type counts as one of host memory.
void assume_host_memory(Row& row) {
  for (const Field field : {kMem, kPeerMem}) {
    if (row.text(field).empty()) row.set(field, "host");
  }
}

class Loader {
 public:
  explicit Loader(Run& run) : run_(run) {}

  void take(const Row& row) {
    if (shape_ == nullptr || row.columns != columns_) take_columns(row.columns);
    if (shape_->needed[kStatus] && row.status() == Verdict::kUnmeasured)
      throw Error(Fault::kMisuse, "status is empty");
    if (row.status() != Verdict::kUnmeasured) ++run_.statuses[row.status()];
    if (run_.kind == Kind::kFabric) return fabric_.add(row);
    if (row.text(kTest) == "fabric") throw Error(Fault::kMisuse, "the column source is missing");
    if (run_.rows.size() + run_.traces.size() >= kMaxRows) {
      throw Error(Fault::kMisuse, fmt::format("there are over {} rows, not counting intervals", kMaxRows),
                  "split the file");
    }
    if (measured(row.number(kInterval))) return take_interval(row);
    run_.rows.push_back(row);
    if (const auto open = open_traces_.find(row.key(pass_)); open != open_traces_.end()) {
      run_.traces[open->second].like = row;
      // A pass's own row follows its intervals, unless a spreadsheet has sorted them.
      ended_.at(open->second) = true;
    }
  }

  void finish() {
    run_.fabric = std::move(fabric_).finish();
    for (Row& row : run_.rows) assume_host_memory(row);
    for (Trace& trace : run_.traces) assume_host_memory(trace.like);
    for (auto& [name, rail] : run_.fabric.rails) assume_host_memory(rail.like);
    for (Trace& trace : run_.traces) std::ranges::stable_sort(trace.intervals, {}, &Interval::number);
    if (shape_ == nullptr) return;
    if (const Fields lacking = shape_->wanted & ~run_.columns; lacking.any())
      run_.warnings.push_back(fmt::format("it lacks {}, so the report shows less", column_names(lacking)));
  }

 private:
  void take_columns(const Fields& columns) {
    const FileShape& shape = shape_of(columns);
    if (shape_ != nullptr && shape_ != &shape)
      throw Error(Fault::kMisuse, "these rows are of another subcommand than those before", "split the file");
    if (const Fields lacking = shape.needed & ~columns; lacking.any())
      throw Error(Fault::kMisuse, fmt::format("a report needs {}", column_names(lacking)));
    shape_ = &shape;
    columns_ = columns;
    run_.kind = shape.kind;
    run_.columns |= columns;
  }

  void take_interval(const Row& row) {
    const auto [open, added] = open_traces_.try_emplace(row.key(pass_));
    if (added || (row.number(kInterval) == 1 && ended_.at(open->second))) {
      open->second = run_.traces.size();
      run_.traces.push_back({row, {}});
      ended_.push_back(false);
    }
    run_.traces[open->second].intervals.push_back(
        {row.number(kInterval), row.number(kSeconds), row.number(kBytesPerS), row.grade() >= Verdict::kWarn});
  }

  Run& run_;
  const FileShape* shape_ = nullptr;
  Fields columns_;
  FabricBuilder fabric_;
  /// The fields that the rows of one pass have in common.
  const Fields pass_ = fields({kTest, kOp, kTl, kDevice, kPeer, kSize, kDepth, kQps, kThreads});
  std::map<std::string, size_t> open_traces_;
  std::vector<bool> ended_;  ///< For each trace.
};

bool looks_like_json(std::string_view start) {
  const size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (start[first] == '{' || start[first] == '[');
}

}  // namespace

Fields traits() {
  return fields({kTest, kOp, kLayout, kTl, kSize, kLatSize, kDepth, kQps, kThreads, kBidirectional,
                 kWorkingSet, kMem, kPeerMem, kMethod, kAccess, kPass});
}

std::string describe(const Row& row) {
  Fields shown = traits() | fields({kScenario, kHost, kCheck});
  for (const Field field : {kQps, kThreads}) shown[field] = row.number(field) > 1;
  for (const Field field : {kMem, kPeerMem}) shown[field] = row.text(field) != "host";
  return row.label(shown);
}

size_t Run::count(Verdict grade) const {
  size_t sum = 0;
  for (const auto& [status, count] : statuses) sum += rounded(status) == grade ? count : 0;
  return sum;
}

Run load_run(const std::string& path) {
  Run run;
  run.path = path;
  run.name = std::filesystem::path(path).filename();
  try {
    Input input(path);
    Loader loader(run);
    const RowHandler take = [&](const Row& row) { loader.take(row); };
    if (looks_like_json(input.piece())) {
      run.context = read_json(input, take);
    } else {
      read_csv(input, take);
    }
    loader.finish();
  } catch (const Error& error) {
    if (error.fault != Fault::kMisuse) throw;
    throw Error(error.fault, path + ": " + error.what(), error.remedy);
  }
  return run;
}

}  // namespace uctool::report
