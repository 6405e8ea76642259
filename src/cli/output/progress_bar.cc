#include "cli/output/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "base/text.h"

namespace uctool {

bool ProgressBar::available() { return isatty(STDERR_FILENO) == 1; }

void ProgressBar::draw(const std::string& label, const Progress& progress) {
  constexpr size_t kWidth = 24;
  const auto filled = static_cast<size_t>(progress.fraction * kWidth);
  const auto left = std::chrono::ceil<std::chrono::seconds>(progress.left).count();
  const std::string line =
      fmt::format("\r\033[K{} {} [{:<{}}] {:3.0f}% {}:{:02} left", label, progress.pass,
                  std::string(filled, '='), kWidth, progress.fraction * 100, left / 60, left % 60);
  write_stderr(line);
  drawn_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(drawn_, false)) write_stderr("\r\033[K");
}

void Forecast::offer(Duration whole_run) {
  if (whole_run <= std::max<Duration>(2 * told_, std::chrono::seconds(10))) return;
  say(fmt::format("note: the run will take {}about {}",
                  told_ == Duration::zero() ? "" : "longer: ", rough_time(seconds(whole_run))));
  told_ = whole_run;
}

}  // namespace uctool
