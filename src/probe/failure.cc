#include "probe/failure.h"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/symptoms.h"
#include "probe/probe.h"

namespace uctool {
namespace {

/// The clues that a report holds, the likeliest cause first.
class Clues {
 public:
  Clues(const ConnectPlan& plan, const Error& error, const Symptom& symptom, const PathReport& report)
      : names_{kThisHost, plan.destination.host}, symptom_(symptom), report_(report) {
    if (!plan.destination.host.empty())
      ends_ = error.end.empty() ? std::vector<size_t>{0, 1} : std::vector<size_t>{1, 0};
  }

  void add_checks(Verdict level) {
    for (const size_t end : ends_) {
      for (const Finding& finding : report_.ends[end]) {
        if (finding.level == level && symptom_.explained_by(finding.check) && !about_limits(finding))
          all.push_back({names_[end], finding});
      }
    }
  }

  /// A limit can be the cause only at the end that met it, but the other's may be next.
  void add_limits(bool where_it_failed) {
    for (const size_t end : ends_) {
      if ((end == ends_[0]) != where_it_failed) continue;
      for (const Finding& finding : report_.ends[end]) {
        if (about_limits(finding) && symptom_.explained_by(finding.check) &&
            (finding.level >= Verdict::kWarn || !where_it_failed))
          all.push_back({names_[end], finding});
      }
    }
  }

  void add_probes(bool carried) {
    for (Finding finding : report_.path) {
      if (finding.level != Verdict::kFail || (finding.check != "probe_byte" && finding.check != "probe_mtu"))
        continue;
      if (carried && finding.check == "probe_byte")
        finding.found.insert(0, "the path was lost during the run: now ");
      all.push_back({"", finding});
    }
  }

  void add_counters(const RunTrace& trace) {
    for (const size_t end : ends_) {
      std::vector<CounterChange> changes = counter_changes(trace.counters[end], report_.counters[end]);
      // Counters of exhausted retries only repeat the error.
      std::erase_if(changes, [](const CounterChange& change) { return change.trouble == Trouble::kGaveUp; });
      if (changes.empty()) continue;
      const PathEnd& port = trace.route.path.ends[end];
      all.push_back(
          {names_[end],
           {"counters", Verdict::kWarn, "during the run: " + describe(changes), "", port.device, port.port}});
    }
  }

  std::vector<Clue> all;

 private:
  static bool about_limits(const Finding& finding) {
    return finding.check == "memlock" || finding.check == "cgroup";
  }

  std::array<std::string, 2> names_;
  std::vector<size_t> ends_ = {0};
  const Symptom& symptom_;
  const PathReport& report_;
};

Clue usual_cause(const Symptom& symptom, bool path_works) {
  if (!path_works)
    return {"", {"error", Verdict::kFail, std::string(symptom.cause), std::string(symptom.advice)}};
  return {"",
          {"error", Verdict::kFail,
           "loss under load, or a short outage: single packets arrive now, full ones too",
           std::string(about(Trouble::kLoss).advice)}};
}

/// Sends the diagnosis to the server, so that its log has the cause as well as the error.
void tell_server(const ConnectPlan& plan, const Clue& cause) {
  if (plan.destination.host.empty() || !plan.destination.launcher.empty()) return;
  Session session(plan.timeout);
  const FarEnd far_end(session, plan.destination);
  far_end.greet(/*with_rdma=*/false);
  const Error news(Fault::kBroke, "the client's diagnosis: " + cause.text());
  far_end.peer().leave(&news);
}

Diagnosis weigh(const ConnectPlan& plan, const Error& error, const Symptom& symptom, const PathReport& report,
                const std::optional<RunTrace>& trace) {
  Clues clues(plan, error, symptom, report);
  clues.add_limits(/*where_it_failed=*/true);
  clues.add_checks(Verdict::kFail);
  clues.add_probes(trace && trace->carried);
  const bool path_works = std::any_of(report.path.begin(), report.path.end(), [](const Finding& finding) {
    return finding.check == "probe_mtu" && finding.level == Verdict::kOk;
  });
  if (clues.all.empty() && !symptom.cause.empty()) clues.all.push_back(usual_cause(symptom, path_works));
  const bool found = !clues.all.empty();
  clues.add_checks(Verdict::kWarn);
  if (found) clues.add_limits(/*where_it_failed=*/false);
  if (trace && symptom.probe) clues.add_counters(*trace);
  if (!found) return {std::nullopt, clues.all};
  return {clues.all[0], {clues.all.begin() + 1, clues.all.end()}};
}

}  // namespace

std::string Clue::text() const {
  return fmt::format("{}{}{}{}", where.empty() ? "" : "at " + where + ": ", finding.text(),
                     finding.advice.empty() ? "" : "; ", finding.advice);
}

Diagnosis diagnose_failure(const ConnectPlan& plan, const Error& error, const std::optional<RunTrace>& trace,
                           const std::function<void()>& on_probing) {
  const Symptom* symptom = symptom_of(error);
  if (symptom == nullptr || (trace && trace->route.transport->needs < TransportInfo::Needs::kSockets))
    return {};
  Diagnosis diagnosis = weigh(plan, error, *symptom, {}, std::nullopt);
  if (symptom->checks.empty()) return diagnosis;
  try {
    if (symptom->probe) on_probing();
    const PathReport report = probe_path(plan, symptom->probe ? Probing::kPackets : Probing::kNone);
    diagnosis = weigh(plan, error, *symptom, report, trace);
    if (report.unreachable) {
      diagnosis.others.push_back(
          {"",
           {"probe_control", Verdict::kUnknown,
            fmt::format("the far end could not be examined: {}", report.unreachable->what())}});
    } else if (diagnosis.cause) {
      tell_server(plan, *diagnosis.cause);
    }
  } catch (const Error&) {
    // Whatever cuts the search short, the run's own error is the one to report.
  }
  return diagnosis;
}

}  // namespace uctool
