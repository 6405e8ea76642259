#pragma once

#include "cli/command.h"
#include "cli/commands/fabric/verdict.h"
#include "cli/output/progress_bar.h"
#include "results/sink.h"

namespace uctool {

/// Shows a run of `fabric` as it goes. The heat map and the verdict are part of a table on standard output,
/// and otherwise go to standard error.
class FabricPresenter {
 public:
  /// `launch` is "hosts", "ssh" or "pmix".
  FabricPresenter(const fabric::FabricPlan& plan, Format format, OutputFile& file, std::string replay,
                  std::string launch);

  ExitStatus run();

 private:
  void measure();
  void started(const std::vector<fabric::Member>& members, const std::vector<std::string>& notes);
  void row(const fabric::Row& row);
  void concluded(const fabric::RailReport& report);
  /// `draw` is told whether to use colour.
  void summarise(const std::function<std::string(bool colour)>& draw);

  const fabric::FabricPlan& plan_;
  Format format_;
  OutputFile& file_;
  std::string replay_;
  std::string launch_;
  std::unique_ptr<Sink> sink_;  ///< None for Prometheus.
  bool brief_;                  ///< A terminal gets only the rows that did not pass, and retests.
  ProgressBar bar_;
  Forecast forecast_;
  FabricVerdict verdict_;
  bool corrupt_ = false;
};

}  // namespace uctool
