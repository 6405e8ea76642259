#include "cli/commands/fabric/heat_map.h"

#include <fmt/core.h>

#include <utility>

namespace uctool {
namespace {

constexpr size_t kMostMarks = 32;
/// From the best to the worst. Digits are tenths of the median bandwidth.
constexpr std::string_view kMarks = " .D8765S43210UEX";

char mark_of(const fabric::FlowFigures& figures, const fabric::FlowFigures& median) {
  if (figures.failed())
    return figures.verdict == Verdict::kCorrupt ? 'X' : figures.verdict == Verdict::kError ? 'E' : 'U';
  if (!figures.worked()) return ' ';
  const float tenths = median.bytes_per_s > 0 ? 10 * figures.bytes_per_s / median.bytes_per_s : 10;
  if (tenths >= 0 && tenths < 9) return static_cast<char>('0' + static_cast<int>(tenths));
  return figures.verdict == Verdict::kSlow ? 'S' : '.';
}

struct Mark {
  Verdict verdict = Verdict::kUnmeasured;
  char sign = ' ';

  void worsen(Mark other) {
    if (std::pair(other.verdict, kMarks.find(other.sign)) > std::pair(verdict, kMarks.find(sign)))
      *this = other;
  }
  std::string text(bool colour) const {
    const int code = verdict >= Verdict::kUnstable || sign == 'D' ? 31 : verdict == Verdict::kSlow ? 33 : 32;
    return colour ? fmt::format("\033[{}m{}\033[0m", code, sign) : std::string(1, sign);
  }
};

std::vector<Mark> marks_of(const fabric::RailAnalysis& analysis, size_t block, size_t side) {
  std::vector<Mark> marks(side * side);
  const fabric::Evidence& evidence = analysis.evidence;
  for (const auto& [flow, figures, retested] : evidence.cells) {
    const bool dead = evidence.states[flow.source] == fabric::HostState::kDead ||
                      evidence.states[flow.target] == fabric::HostState::kDead;
    marks[flow.source / block * side + flow.target / block].worsen(
        dead ? Mark{Verdict::kPass, 'D'} : Mark{figures.verdict, mark_of(figures, analysis.median)});
  }
  return marks;
}

}  // namespace

std::string draw_heat_map(const fabric::RailAnalysis& analysis, const std::vector<std::string>& names,
                          bool colour) {
  const size_t block = (names.size() + kMostMarks - 1) / kMostMarks;
  const size_t side = (names.size() + block - 1) / block;
  const std::vector<Mark> marks = marks_of(analysis, block, side);
  std::string text = "   ";
  for (size_t column = 0; column < side; column += 4) text += fmt::format("{:<8}", column + 1);
  text.erase(text.find_last_not_of(' ') + 1) += "\n";
  for (size_t row = 0; row < side; ++row) {
    text += fmt::format("{:2}", row + 1);
    for (size_t column = 0; column < side; ++column) text += " " + marks[row * side + column].text(colour);
    text += "  " + names[row * block] + "\n";
  }
  text +=
      block == 1
          ? "Rows send to columns.\n"
          : fmt::format("Rows send to columns. Each is {} hosts from the one named, and shows the worst.\n",
                        block);
  return text +
         ". good   0-8 tenths of the median bandwidth   S slow   U unstable   E error   X corrupt   D dead\n";
}

}  // namespace uctool
