#include "base/spelling.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace uctool {
namespace {

constexpr size_t kMostSuggestions = 3;

/// The name in lower case and without separators, which people get wrong without noticing.
std::string bare(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == '.'; });
  return letters;
}

/// The edit distance: letters added, dropped, changed or swapped with a neighbour.
size_t slips(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t changed = a[i - 1] == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + changed});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names) {
  const std::string word = bare(typed);
  const size_t allowed = std::min<size_t>(word.size() / 3, 2);
  size_t least = SIZE_MAX;
  std::vector<std::string_view> nearest;
  for (const std::string& name : names) {
    const std::string letters = bare(name);
    if (word.size() < 2 || word.size() > letters.size() + allowed) continue;
    // A substring of a name ranks after one typing error, and before two.
    const size_t apart = slips(word, letters);
    const bool part = letters.find(word) != std::string::npos;
    if (apart > allowed && !part) continue;
    const size_t rank = part && apart > 1 ? 3 : 2 * apart;
    if (rank < least) nearest.clear();
    least = std::min(least, rank);
    if (rank == least) nearest.emplace_back(name);
  }
  if (nearest.empty() || nearest.size() > kMostSuggestions) return "";
  std::string list(nearest[0]);
  for (size_t i = 1; i < nearest.size(); ++i)
    list += fmt::format("{}{}", i + 1 == nearest.size() ? " or " : ", ", nearest[i]);
  return fmt::format("did you mean {}?", list);
}

}  // namespace uctool
