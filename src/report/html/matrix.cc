#include "report/html/matrix.h"

#include <algorithm>

namespace uctool::report {
namespace {

constexpr size_t kMaxLeaders = 12;
constexpr size_t kMaxBands = 32;
constexpr size_t kMaxLabel = 18;
constexpr double kSide = 440;
constexpr double kMaxCell = 64;
constexpr double kMinMargin = 72;
constexpr double kLetterWidth = 6.1;

struct Scale {
  std::string_view title;
  Unit unit;
  std::array<double, 3> limits;  ///< The shortfalls at which kMild, kPoor and kVeryPoor begin.
  std::array<std::string_view, 4> words;
};

const Scale& scale_of(Field field) {
  static constexpr Scale kBandwidth{"Bandwidth",
                                    Unit::kBandwidth,
                                    {1 / 0.9, 1 / 0.75, 2},
                                    {"90% of the median or more", "75–90%", "50–75%", "under 50%"}};
  static constexpr Scale kLatency{
      "Median latency", Unit::kTime, {1.25, 2, 4}, {"up to 1.25× the median", "1.25–2×", "2–4×", "over 4×"}};
  return field == kBytesPerS ? kBandwidth : kLatency;
}

/// A row and a column of the matrix: one host, or a band of them.
struct Slot {
  std::string first;
  std::string last;
  size_t hosts = 0;

  std::string name() const { return hosts == 1 ? first : first + " … " + last; }
  /// The end of a long name tells more than its start, once the domain is gone.
  std::string label() const {
    std::string text = first;
    if (text.size() > kMaxLabel) text.resize(std::min(text.size(), text.find('.')));
    if (text.size() > kMaxLabel) text = "…" + text.substr(text.size() - kMaxLabel + 1);
    return hosts == 1 ? text : fmt::format("{} +{}", text, hosts - 1);
  }
};

struct Cell {
  Shade shade = Shade::kAbsent;
  double shortfall = 0;
  const Flow* worst = nullptr;
};

class Matrix {
 public:
  Matrix(const Fabric& fabric, const Rail& rail, Field field, const std::vector<uint32_t>& leaders)
      : fabric_(fabric), field_(field), leaders_(std::min(leaders.size(), kMaxLeaders)) {
    const std::vector<size_t> slot_of = make_slots(leaders);
    cells_.resize(slots_.size() * slots_.size());
    for (const Flow& flow : rail.flows) {
      Cell& cell = cells_[slot_of[flow.source] * slots_.size() + slot_of[flow.peer]];
      const Cell offered{report::shade(rail, flow, field), report::shortfall(rail, flow, field), &flow};
      if (std::tie(offered.shade, offered.shortfall) > std::tie(cell.shade, cell.shortfall)) cell = offered;
    }
    lost_.resize(slots_.size());
    for (const Flow& flow : rail.lost) lost_[slot_of[flow.source]] = true;
    size_t longest = 0;
    for (const Slot& slot : slots_) longest = std::max(longest, slot.label().size());
    margin_ = std::max(kMinMargin, 12 + kLetterWidth * static_cast<double>(longest));
    pitch_ = std::min(kMaxCell, kSide / static_cast<double>(slots_.size()));
  }

  Html figure() const {
    const double side = std::max(edge(slots_.size()), kSide) + 4;
    Html html;
    html.add(
        "<figure><figcaption>{0}</figcaption><svg class=matrix viewBox=\"0 0 {1:.0f} {2:.0f}\" role=img "
        "aria-label=\"{0} of every source to every peer\" style=\"font-size:{3:.1f}px\">\n",
        scale_of(field_).title, side, edge(slots_.size()) + 4, std::min(10.0, pitch_ - 0.5));
    html.add("<text class=corner x={0:.0f} y={1:.0f}>from ↓ to →</text>", margin_ - 6, margin_ - 8);
    for (size_t i = 0; i < slots_.size(); ++i) {
      labels(i, html);
      for (size_t j = 0; j < slots_.size(); ++j) cell(i, j, html);
      html.add("\n");
    }
    return html.add("</svg>{}</figure>\n", legend());
  }

 private:
  std::vector<size_t> make_slots(const std::vector<uint32_t>& leaders) {
    const std::vector<std::string>& hosts = fabric_.hosts;
    std::vector<size_t> slot_of(hosts.size(), SIZE_MAX);
    const auto join = [&](size_t host, bool fresh) {
      if (fresh) slots_.push_back({hosts[host], "", 0});
      slots_.back().last = hosts[host];
      ++slots_.back().hosts;
      slot_of[host] = slots_.size() - 1;
    };
    for (size_t i = 0; i < leaders_; ++i) join(leaders[i], true);
    // Further suspects share one band, so that they do not colour the bands of healthy hosts.
    for (size_t i = leaders_; i < leaders.size(); ++i) join(leaders[i], i == kMaxLeaders);
    leaders_ = slots_.size();
    const size_t band = (hosts.size() - leaders.size() + kMaxBands - 1) / kMaxBands;
    for (size_t host = 0; host < hosts.size(); ++host) {
      if (slot_of[host] == SIZE_MAX) join(host, slots_.size() == leaders_ || slots_.back().hosts == band);
    }
    return slot_of;
  }

  /// Where a slot starts. A gap follows the leaders.
  double edge(size_t slot) const {
    return margin_ + pitch_ * static_cast<double>(slot) + (leaders_ != 0 && slot >= leaders_ ? 5 : 0);
  }

  void labels(size_t slot, Html& html) const {
    const double middle = edge(slot) + pitch_ / 2 + 3;
    html.add(
        "<g class={0}><title>{1}</title><text class=y x={3:.0f} y={4:.1f}>{2}</text>"
        "<text transform=\"translate({4:.1f} {3:.0f})rotate(-90)\">{2}</text></g>",
        slot < leaders_ ? "leader" : "host", slots_[slot].name(), slots_[slot].label(), margin_ - 6, middle);
  }

  Shade shade(size_t from, size_t to) const {
    const Shade own = cells_[from * slots_.size() + to].shade;
    return own == Shade::kAbsent && (lost_[from] || lost_[to]) ? Shade::kError : own;
  }

  void cell(size_t from, size_t to, Html& html) const {
    const Flow* flow = cells_[from * slots_.size() + to].worst;
    if (flow == nullptr && from == to && slots_[from].hosts == 1) return;
    std::string found = shade(from, to) == Shade::kAbsent ? "not measured" : "host lost";
    if (flow != nullptr)
      found = flow->state > Verdict::kSlow ? std::string(name(flow->state))
                                           : show(scale_of(field_).unit, flow->figure(field_));
    const int tone = static_cast<int>(shade(from, to));
    html.add(
        "<rect class=s{0} x={1:.1f} y={2:.1f} width={3:.1f} height={3:.1f}><title>{4}: {5}</title></rect>",
        tone, edge(to), edge(from), pitch_ - 1,
        flow != nullptr ? fabric_.label(*flow) : slots_[from].name() + " → " + slots_[to].name(), found);
    if (pitch_ >= 52 && shade(from, to) != Shade::kAbsent) {
      html.add("<text class=\"x on{}\" x={:.1f} y={:.1f}>{}</text>", tone, edge(to) + pitch_ / 2,
               edge(from) + pitch_ / 2 + 3, found);
    }
  }

  Html legend() const {
    const auto& words = scale_of(field_).words;
    const std::array<std::string_view, 8> meanings = {
        "not measured", words[0], words[1], "marked slow", words[2], words[3], "failed or lost", "corrupt"};
    std::array<bool, meanings.size()> used = {false, true, true, false, true, true};
    for (size_t i = 0; i < cells_.size(); ++i) {
      const size_t from = i / slots_.size();
      if (from != i % slots_.size() || slots_[from].hosts > 1)
        used.at(static_cast<size_t>(shade(from, i % slots_.size()))) = true;
    }
    Html items;
    for (size_t i = 1; i <= used.size(); ++i) {
      const size_t tone = i % used.size();
      if (used.at(tone)) items.add("<li><i class=\"swatch s{}\"></i>{}</li>", tone, meanings.at(tone));
    }
    if (slots_.size() < fabric_.hosts.size())
      items.add("<li>A cell of several hosts shows its worst flow.</li>");
    return Html().add("<ul class=\"legend small\">{}</ul>", items);
  }

  const Fabric& fabric_;
  Field field_;
  size_t leaders_;  ///< How many slots the suspect hosts, which come first, take up.
  std::vector<Slot> slots_;
  std::vector<Cell> cells_;
  std::vector<bool> lost_;  ///< For each slot.
  double margin_ = 0;
  double pitch_ = 0;
};

}  // namespace

double shortfall(const Rail& rail, const Flow& flow, Field field) {
  const double ratio = flow.figure(field) / rail.median(field);
  if (!measured(ratio)) return 0;
  return std::min(field == kBytesPerS ? 1 / ratio : ratio, 1e6);
}

Shade shade(const Rail& rail, const Flow& flow, Field field) {
  if (flow.state > Verdict::kSlow) return flow.state == Verdict::kCorrupt ? Shade::kCorrupt : Shade::kError;
  if (!measured(flow.figure(field))) return Shade::kAbsent;
  const double times = shortfall(rail, flow, field);
  const auto& limits = scale_of(field).limits;
  if (times > limits[1]) return times > limits[2] ? Shade::kVeryPoor : Shade::kPoor;
  const Field other = field == kBytesPerS ? kLatP50 : kBytesPerS;
  const bool other_is_why = shortfall(rail, flow, other) > scale_of(other).limits[1];
  if (flow.state == Verdict::kSlow && !other_is_why) return Shade::kMarkedSlow;
  return times > limits[0] ? Shade::kMild : Shade::kUsual;
}

Html matrix(const Fabric& fabric, const Rail& rail, Field field, const std::vector<uint32_t>& leaders) {
  return Matrix(fabric, rail, field, leaders).figure();
}

}  // namespace uctool::report
