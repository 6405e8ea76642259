#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace uctool {

/// The one scale of outcome, from best to worst, for rows, flows, scenarios and doctor's findings.
enum class Verdict : uint8_t {
  kUnmeasured,
  kPass,
  kOk,         ///< A finding's kPass.
  kUnchecked,  ///< It ran with `--verify off`.
  kSkip,       ///< A scenario that cannot run here.
  kUnknown,    ///< A check that could not read what it needs.
  kNote,
  kSlow,  ///< Short of a threshold, or of the other flows.
  kWarn,
  kUnstable,  ///< It stalled, or lost too many packets.
  kInterrupted,
  kFail,     ///< A scenario or a check.
  kError,    ///< The run broke.
  kCorrupt,  ///< Wrong data arrived.
};

/// The verdicts as the `status` column spells them.
inline constexpr std::array<std::string_view, 14> kVerdictNames = {
    "",     "pass", "ok",       "unchecked",   "skip", "unknown", "note",
    "slow", "warn", "unstable", "interrupted", "fail", "error",   "corrupt"};

constexpr std::string_view name(Verdict verdict) { return kVerdictNames.at(static_cast<size_t>(verdict)); }

/// kPass, kNote, kWarn or kFail: all that a colour or a summary tells apart.
constexpr Verdict rounded(Verdict verdict) {
  return verdict <= Verdict::kOk     ? Verdict::kPass
         : verdict <= Verdict::kNote ? Verdict::kNote
         : verdict <= Verdict::kWarn ? Verdict::kWarn
                                     : Verdict::kFail;
}

}  // namespace uctool
