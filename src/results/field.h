#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The columns that are read back as well as written. Writers call them `name(field::kSize)`, so that they
// cannot drift from the readers, which pass over any other column.
namespace uctool::field {

// clang-format off
enum Field : uint8_t {
  kTest, kOp, kLayout, kTl, kDevice, kPeer, kSize, kSeconds, kOpsPerS, kBytesPerS,
  kLatKind, kLatP50, kLatP99, kLatP999, kLatMax, kStatus, kDepth, kQps, kThreads, kBidirectional, kInterval,
  kWorkingSet, kMem, kPeerMem, kSource, kRail, kLatSize, kRetest,
  kScenario, kReason,
  kHost, kPort, kCheck, kFound, kAdvice,
  kMethod, kAccess, kPass, kRegP50, kDeregP50,
  kFieldCount
};
// clang-format on

/// kWord is text that uctool writes in lower case, and that a spreadsheet may have capitalized.
enum class Type : uint8_t { kText, kWord, kWhole, kReal, kFlag };

struct Info {
  const char* name;
  Type type = Type::kText;
  std::string_view label = "{}";  ///< How a row's label in a report words the value.
};

/// In the order of Field.
inline constexpr std::array<Info, kFieldCount> kFields = {{
    {"test", Type::kWord},
    {"op", Type::kWord},
    {"layout", Type::kWord},
    {"tl", Type::kWord},
    {"device"},
    {"peer", Type::kText, "to {}"},
    {"size_bytes", Type::kWhole, "size {}"},
    {"seconds", Type::kReal},
    {"ops_per_s", Type::kReal},
    {"bytes_per_s", Type::kReal},
    {"lat_kind", Type::kWord},
    {"lat_p50_ns", Type::kReal},
    {"lat_p99_ns", Type::kReal},
    {"lat_p999_ns", Type::kReal},
    {"lat_max_ns", Type::kReal},
    {"status"},
    {"tx_depth", Type::kWhole, "depth {}"},
    {"qps", Type::kWhole, "qps {}"},
    {"threads", Type::kWhole, "threads {}"},
    {"bidirectional", Type::kFlag, "both ways"},
    {"interval", Type::kWhole},
    {"working_set_bytes", Type::kWhole, "working set {}"},
    {"mem", Type::kWord, "{} memory"},
    {"peer_mem", Type::kWord, "to {} memory"},
    {"source"},
    {"rail", Type::kText, "rail {}"},
    {"lat_size_bytes", Type::kWhole, "latency at size {}"},
    {"retest", Type::kFlag},
    {"scenario"},
    {"reason"},
    {"host"},
    {"port"},
    {"check"},
    {"found"},
    {"advice"},
    {"method", Type::kWord},
    {"access", Type::kWord, "{} access"},
    {"pass", Type::kWord},
    {"reg_p50_ns", Type::kReal},
    {"dereg_p50_ns", Type::kReal},
}};
static_assert(kFields.back().name != nullptr, "each Field needs a row");

constexpr const char* name(Field field) { return kFields[field].name; }

}  // namespace uctool::field
