#pragma once

#include <string>

#include "bench/timing/monitor.h"

namespace uctool {

/// One line on stderr that is drawn over and over. Use it only if available().
class ProgressBar {
 public:
  static bool available();
  ~ProgressBar() { clear(); }

  void draw(const std::string& label, const Progress& progress);
  /// Erases the bar. Call it before anything else is printed.
  void clear();

 private:
  bool drawn_ = false;
};

/// Says how long a run will take, if that is over ten seconds, and again whenever the estimate has doubled.
class Forecast {
 public:
  void offer(Duration whole_run);

 private:
  Duration told_{};
};

}  // namespace uctool
