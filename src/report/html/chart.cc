#include "report/html/chart.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace uctool::report {
namespace {

constexpr double kHeight = 270;
constexpr double kLeft = 66;
constexpr double kRight = 22;
constexpr double kTop = 22;
constexpr double kBottom = 42;
constexpr double kWordWidth = 76;
/// A line of more points than this has no dots.
constexpr size_t kMaxDots = 64;

struct Range {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void reach(double value) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
};

struct Axis {
  double (*scale)(double) = nullptr;
  Range ends;  ///< After scaling.
  std::vector<double> ticks;

  double fraction(double value) const { return (scale(value) - ends.low) / (ends.high - ends.low); }
};

double as_is(double value) { return value; }
double log_value(double value) { return std::log10(std::max(value, 1e-3)); }
/// Size 0 sits one step before size 1.
double log_size(double size) { return std::log2(std::max(size, 0.5)); }

/// From zero, in round steps of `value * factor`.
Axis linear_axis(double high, double factor) {
  const double rough = std::max(high * factor, 1e-6) / 5;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power *
                      (rough <= power       ? 1
                       : rough <= 2 * power ? 2
                       : rough <= 5 * power ? 5
                                            : 10) /
                      factor;
  Axis axis{as_is, {}, {0}};
  do {
    axis.ticks.push_back(step * static_cast<double>(axis.ticks.size()));
  } while (axis.ticks.back() < high);
  axis.ends = {0, axis.ticks.back()};
  return axis;
}

Axis log_axis(Range range) {
  const double low = log_value(range.low) - 0.01;
  const double high = log_value(range.high) + 0.01;
  const std::vector<double> steps = high - low < 2.2 ? std::vector{1., 2., 5.} : std::vector{1.};
  Axis axis{log_value, {}, {}};
  for (int power = static_cast<int>(std::floor(low)); axis.ends.high < high; ++power) {
    for (const double step : steps) {
      const double at = power + std::log10(step);
      if (at <= low) axis = {log_value, {}, {}};
      if (axis.ends.high >= high) break;
      axis.ticks.push_back(step * std::pow(10, power));
      axis.ends.reach(at);
    }
  }
  return axis;
}

Axis size_axis(Range range, double width) {
  const int low = static_cast<int>(std::floor(log_size(range.low)));
  const int high = static_cast<int>(std::ceil(log_size(range.high)));
  const int step = 1 + static_cast<int>((high - low) * 46 / width);
  Axis axis{log_size, {low - 0.4, high + 0.4}, {}};
  for (int power = low; power <= high; power += step) axis.ticks.push_back(std::floor(std::exp2(power)));
  return axis;
}

/// "2 us" for "2.00 us".
std::string without_zeros(std::string label) {
  const size_t space = label.find(' ');
  if (label.find('.') > space) return label;
  size_t end = label.find_last_not_of('0', space - 1);
  if (label[end] != '.') ++end;
  return label.erase(end, space - end);
}

class Plot {
 public:
  Plot(const Chart& chart, Range xs, Range ys)
      : chart_(chart),
        x_(chart.by_size ? size_axis(xs, chart.width - kLeft - kRight) : linear_axis(xs.high, 1)),
        y_(chart.unit == Unit::kBandwidth ? linear_axis(ys.high, 8) : log_axis(ys)) {}

  Html svg() {
    svg_.add("<svg viewBox=\"0 0 {} {}\" role=img aria-label=\"{}\">\n", chart_.width, kHeight, chart_.title);
    axes();
    for (const Line& line : chart_.lines) path(line);
    for (const Line& line : chart_.lines) {
      for (const Mark& at : line.marks) mark(line, at);
    }
    return svg_.add("</svg>");
  }

 private:
  double x(double value) const { return kLeft + x_.fraction(value) * (chart_.width - kLeft - kRight); }
  double y(double value) const { return kHeight - kBottom - y_.fraction(value) * (kHeight - kTop - kBottom); }
  std::string x_label(double value) const {
    return chart_.by_size ? format_size(static_cast<uint64_t>(value)) : fmt::format("{:g} s", value);
  }

  void axes() {
    const double floor = kHeight - kBottom;
    for (const double tick : y_.ticks) {
      svg_.add("<path class=grid d=\"M{} {:.1f}H{}\"/><text class=y x={} y={:.1f}>{}</text>\n", kLeft,
               y(tick), chart_.width - kRight, kLeft - 8, y(tick) + 4,
               tick == 0 ? "0" : without_zeros(show(chart_.unit, tick * (1 + 1e-9))));
    }
    for (const double tick : x_.ticks) {
      svg_.add("<path class=axis d=\"M{0:.1f} {1}v4\"/><text class=x x={0:.1f} y={2}>{3}</text>\n", x(tick),
               floor, floor + 18, x_label(tick));
    }
    svg_.add("<path class=axis d=\"M{} {}H{}\"/><text class=x x={} y={}>{}</text>\n", kLeft, floor,
             chart_.width - kRight, (kLeft + chart_.width - kRight) / 2, kHeight - 5,
             chart_.by_size ? "size in bytes" : "time into the pass");
  }

  void path(const Line& line) {
    std::string steps;
    Html dots;
    bool joined = false;
    for (const Point& point : line.points) {
      if (measured(point.y)) {
        steps += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x(point.x), y(point.y));
        if (line.points.size() <= kMaxDots) {
          dots.add("<circle cx={:.1f} cy={:.1f} r=3><title>{}, {}: {}</title></circle>", x(point.x),
                   y(point.y), line.label, x_label(point.x), show(chart_.unit, point.y));
        }
      }
      joined = measured(point.y);
    }
    if (steps.empty()) return;
    svg_.add("<g class=\"line c{}{}\"><path d=\"{}\"/>{}</g>\n", line.colour, line.dashed ? " dashed" : "",
             steps, dots);
  }

  void mark(const Line& line, const Mark& at) {
    // A failure is marked with its status, or with a cross if the word would overlap another.
    const bool room =
        std::ranges::none_of(worded_, [&](double other) { return std::abs(other - x(at.x)) < kWordWidth; });
    const bool worded = at.failed && room;
    if (worded) worded_.push_back(x(at.x));
    svg_.add(
        "<g class=\"mark {0}\"><title>{1}, {2}: {3}</title><path d=\"M{4:.1f} {5}V{6}\"/>"
        "<text x={4:.1f} y={7}>{8}</text></g>\n",
        at.failed ? "bad" : "warn", line.label, x_label(at.x), at.status, x(at.x), kTop - 4,
        kHeight - kBottom, worded ? kTop - 8 : kTop + 5,
        worded      ? at.status
        : at.failed ? "✕"
                    : "▾");
  }

  const Chart& chart_;
  Axis x_;
  Axis y_;
  Html svg_;
  std::vector<double> worded_;  ///< Where the marks with a word are.
};

}  // namespace

Html draw(const Chart& chart) {
  Range xs;
  Range ys;
  for (const Line& line : chart.lines) {
    for (const Mark& mark : line.marks) xs.reach(mark.x);
    for (const Point& point : line.points) {
      xs.reach(point.x);
      ys.reach(point.y);
    }
  }
  if (ys.low > ys.high) return {};
  for (const double value : chart.also_spans) ys.reach(value);
  return Html().add("<figure><figcaption>{}</figcaption>{}</figure>\n", chart.title,
                    Plot(chart, xs, ys).svg());
}

Html legend(const std::vector<Line>& lines) {
  Html items;
  for (const Line& line : lines) {
    const auto failed = std::ranges::find(line.marks, true, &Mark::failed);
    items.add("<li><i class=\"key c{}{}\"></i>{}{}</li>", line.colour, line.dashed ? " dashed" : "",
              line.label,
              failed == line.marks.end() ? Html() : Html().add(" {}", badge(failed->status, Verdict::kFail)));
  }
  return Html().add("<ul class=legend>{}</ul>\n", items);
}

}  // namespace uctool::report
