#include "report/html/html.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace uctool::report {

std::string Html::escaped(std::string_view text) {
  using Json = nlohmann::json;
  std::string shown = printable(text);
  // The round trip replaces whatever is not UTF-8.
  if (std::ranges::any_of(shown, [](char c) { return (c & 0x80) != 0; }))
    shown = Json::parse(Json(shown).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
  std::string safe;
  for (const char c : shown) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      safe += c;
    } else {
      safe += fmt::format("&#{};", int{c});
    }
  }
  return safe;
}

Html table(std::initializer_list<std::string_view> titles, const Html& rows, size_t left_out) {
  Html html;
  if (rows.empty()) return html;
  html.add("<div class=scroll><table><thead><tr>");
  for (const std::string_view title : titles) {
    if (title.starts_with('>')) {
      html.add("<th class=n>{}</th>", title.substr(1));
    } else {
      html.add("<th>{}</th>", title);
    }
  }
  html.add("</tr></thead><tbody>\n{}</tbody></table></div>\n", rows);
  if (left_out != 0) html.add("<p class=aside>{} not shown.</p>\n", counted(left_out, "further row"));
  return html;
}

Html folded(std::string_view summary, const Html& body) {
  if (body.empty()) return {};
  return Html().add("<details><summary>{}</summary>\n{}</details>\n", summary, body);
}

std::string_view colour(Verdict grade) {
  switch (rounded(grade)) {
    case Verdict::kPass: return "good";
    case Verdict::kNote: return "plain";
    case Verdict::kWarn: return "warn";
    default: return "bad";
  }
}

Html badge(std::string_view word, Verdict grade) {
  return Html().add("<span class=\"badge {}\">{}</span>", colour(grade), word);
}

std::string with_commas(size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace uctool::report
