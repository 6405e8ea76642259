#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/run/runner.h"
#include "probe/failure.h"

// What surrounds the rows: who ran what, between which hosts, with which settings.
namespace uctool {

nlohmann::ordered_json describe_host(const HostFacts& host);
/// The version, the command that replays the run, when it started, its seed and its checking.
nlohmann::ordered_json describe_run(const Job& job, const std::string& command);
nlohmann::ordered_json run_context(const Plan& plan, const ThreadGroup& group, const std::string& command);
std::vector<std::string> run_heading(const Plan& plan, const ThreadGroup& group);
/// The keys `placement` and `stuck_counters`.
nlohmann::ordered_json trace_context(const RunTrace& trace);
/// Appends an object for each counter that changed during the row.
void add_counter_changes(const Result& row, nlohmann::ordered_json& list);
/// A finding as an object, with the keys of `doctor`'s rows.
nlohmann::ordered_json describe_finding(const std::string& host, const Finding& finding);
nlohmann::ordered_json describe_diagnosis(const Diagnosis& diagnosis);

}  // namespace uctool
