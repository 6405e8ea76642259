#pragma once

#include <string>
#include <vector>

#include "report/html/html.h"
#include "results/read/row.h"

namespace uctool::report {

/// How many lines can have colours of their own: the classes c0 to c7 of style.h.
inline constexpr size_t kColours = 8;

struct Point {
  double x = 0;
  double y = kNothing;  ///< kNothing leaves a gap in the line.
};

/// Where a row did not pass.
struct Mark {
  double x = 0;
  std::string status;
  bool failed = false;
};

struct Line {
  std::string label;
  size_t colour = 0;
  bool dashed = false;
  std::vector<Point> points;  ///< By rising x.
  std::vector<Mark> marks;
};

struct Chart {
  std::string title;
  Unit unit = Unit::kBandwidth;  ///< Bandwidth is drawn from zero, and all else on a logarithmic scale.
  bool by_size = true;           ///< Else x is in seconds.
  double width = 540;
  std::vector<Line> lines;
  std::vector<double> also_spans;  ///< Values that the y axis must reach, so that charts share it.
};

/// A figure with an SVG plot, or nothing if no line has a point.
Html draw(const Chart& chart);
Html legend(const std::vector<Line>& lines);

}  // namespace uctool::report
