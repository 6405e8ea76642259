#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diagnose/checks.h"
#include "transport/registry.h"
#include "transport/verbs/device/path.h"
#include "transport/verbs/reliable/loopback_trial.h"

namespace uctool {
namespace {

Finding try_operations(const RdmaFacts& facts, const PortFacts& port) {
  PathOptions requested;
  requested.ends[0] = requested.ends[1] = {port.device, port.port};
  const PathSide side{"this host", facts};
  const std::unique_ptr<Iface> iface = open_iface(
      {port.mlx5 ? "rc_mlx5" : "rc_verbs", choose_path({side, side}, requested, port.mlx5).ends[0], {}});
  LoopbackTrial trial(*iface);
  std::vector<std::string> wrong;
  const auto note = [&](LoopbackTrial::Result result, const std::string& name) {
    const bool faulty = result == LoopbackTrial::Result::kWrong || result == LoopbackTrial::Result::kRefused;
    if (faulty && std::ranges::find(wrong, name) == wrong.end()) wrong.push_back(name);
  };
  note(trial.transfer(Transfer::kPut), "writes");
  note(trial.transfer(Transfer::kGet), "reads");
  note(trial.transfer(Transfer::kAm), "sends");
  for (const AtomicOp op : {AtomicOp::kAdd, AtomicOp::kCswap}) {
    if (iface->caps().native(op, 8)) note(trial.atomic(op, 8), "standard atomics");
  }
  if (iface->counters()["mlx5.wrong_atomics"] != 0) wrong.emplace_back("masked atomics");
  if (!wrong.empty()) {
    return {"loopback", Verdict::kFail,
            fmt::format("the device gets its own {} wrong, with no cable involved", fmt::join(wrong, ", ")),
            "programs that use them get errors or wrong results; update the firmware, and if that does not "
            "mend it, replace the card"};
  }
  if (trial.silent())
    return {"loopback", Verdict::kUnknown,
            "the port does not answer itself, so its operations were not tried"};
  return {"loopback", Verdict::kOk, "each operation that it offers is right, from the port to itself"};
}

}  // namespace

void check_loopback(const PortSubject& subject, Findings& out) {
  const std::optional<PortFacts>& port = subject.port.verbs;
  // iWARP connects only through the connection manager.
  if (!port || !port->active || port->link_layer == LinkLayer::kIwarp) return;
  try {
    out.push_back(try_operations(subject.host.verbs, *port));
  } catch (const Error& error) {
    out.push_back(
        {"loopback", Verdict::kUnknown, std::string("its operations could not be tried: ") + error.what()});
  }
}

}  // namespace uctool
