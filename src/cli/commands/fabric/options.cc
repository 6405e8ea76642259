#include "cli/commands/fabric/options.h"

#include <fmt/core.h>

#include "base/units.h"
#include "cli/commands/fabric/hosts.h"
#include "cli/manual/spelling.h"

namespace uctool {
namespace {

using namespace std::chrono_literals;
using fabric::Pattern;

constexpr double kBandwidthTolerance = 0.25;
/// Wide, since a pair across the core has several times the switches of one under a leaf.
constexpr double kLatencyTolerance = 1;

/// Keeps the options that are named, by their long names.
OptionGroup only(OptionGroup group, std::initializer_list<std::string_view> names) {
  std::erase_if(group.options, [&](const Option& option) {
    return std::find(names.begin(), names.end(), long_name(option)) == names.end();
  });
  return group;
}

double parse_share(Text text, unsigned most) {
  const Quantity share = parse_quantity(text);
  misuse_if(share.unit != "%" || share.value <= 0 || share.value > most,
            fmt::format("'{}' is not a share above 0% and up to {}%", text, most));
  return static_cast<double>(share.value) / 100;
}

uint64_t parse_one_size(Text text) {
  const std::vector<uint64_t> sizes = parse_sizes(text);
  misuse_if(sizes.size() != 1 || sizes[0] == 0, fmt::format("'{}' is not one size above 0", text));
  return sizes[0];
}

}  // namespace

std::vector<OptionGroup> FabricOptions::groups() {
  std::vector<OptionGroup> groups = {hosts_group(), pattern_group()};
  for (OptionGroup& all : put_.groups()) {
    OptionGroup group = only(
        std::move(all),
        {"--layout",   "--count",   "--duration", "--warmup",    "--mode",     "--tx-depth", "--qps",
         "--threads",  "--verify",  "--seed",     "--min-bw",    "--min-rate", "--max-lat",  "--max-stall",
         "--max-loss", "--tl",      "--ib-port",  "--gid-index", "--mtu",      "--sl",       "--tclass",
         "--pkey",     "--rdma-cm", "--mem",      "--set",       "--cpu"});
    if (group.title == "Operation") {
      group.options.push_back({"-s,--size", "SIZE", "For bandwidth (default 64K)",
                               [this](Text text) { size_ = parse_one_size(text); }});
      group.options.push_back({"--lat-size", "SIZE", "For latency (default 8)",
                               [this](Text text) { latency_size_ = parse_one_size(text); }});
    }
    if (group.title == "Checks") std::ranges::move(tolerance_options(), std::back_inserter(group.options));
    if (!group.options.empty()) groups.push_back(std::move(group));
  }
  groups.push_back(output.group());
  return groups;
}

OptionGroup FabricOptions::hosts_group() {
  const auto take = [this](std::vector<std::string> hosts) {
    misuse_if(hosts_.has_value(), "give either --hosts or --hostfile, once");
    hosts_ = std::move(hosts);
  };
  OptionGroup group = only(peer_.group(), {"--port", "--key-file", "--open", "--ssh", "--ssh-command",
                                           "--remote-path", "--timeout"});
  for (Option& option : group.options) {
    if (option.names == "--open") option.help = "Refused: an open server sends only to its own client";
  }
  group.title = "Hosts (none under srun --mpi=pmix or mpirun)";
  group.options.insert(group.options.begin(), {{"--hosts", "LIST", "Such as n1,n2 or 'node[001-512]'",
                                                [take](Text text) { take(parse_hosts(text)); }, true},
                                               {"--hostfile", "FILE", "The same from a file",
                                                [take](Text text) { take(read_hostfile(text)); }, true}});
  return group;
}

OptionGroup FabricOptions::pattern_group() {
  const auto rails = [this](Text text) {
    plan_.all_rails = lower_case(text) == "all";
    plan_.rails.clear();
    if (plan_.all_rails) return;
    for (const std::string& name : split_list(text)) plan_.rails.push_back(parse_device(name));
  };
  return {"Pattern",
          {choice_option("--pattern", {fabric::kPatternNames.begin(), fabric::kPatternNames.end()},
                         "Who sends to whom (default: all pairs)",
                         [this](size_t i) { plan_.method.pattern = static_cast<Pattern>(i); }),
           integer_option<uint32_t>("--partners", "For each host (default 4; 16 senders in an incast)",
                                    partners_, 1, fabric::kMaxPartners),
           {"-d,--device", "LIST", "Rails to test in turn, such as mlx5_0,mlx5_1:1, or all", rails}}};
}

std::vector<Option> FabricOptions::tolerance_options() {
  return {{"--tolerance", "SHARE", "Flag bandwidth this far below the median (default 25%)",
           [this](Text text) { tolerance_.bandwidth = parse_share(text, 100); }},
          {"--lat-tolerance", "SHARE", "Flag latency this far above the median (default 100%)",
           [this](Text text) { tolerance_.latency = parse_share(text, 1'000'000); }}};
}

void FabricOptions::settle_flow(Plan& flow) const {
  Job& job = flow.job;
  misuse_if(flow.connect.destination.in_process, "--tl self stays inside one process");
  misuse_if(flow.connect.route.path.peer_gid_index.has_value(),
            "--gid-index: each host is both ends, so give one index");
  misuse_if(size_ && !job.bandwidth, "--size is for bandwidth, which --mode lat leaves out; see --lat-size");
  misuse_if(latency_size_ && !job.latency, "--lat-size is for latency, which --mode bw leaves out");
  misuse_if(!job.bandwidth && loads(plan_.method.pattern),
            "this --pattern is about bandwidth, not --mode lat");
  flow.test = "fabric";
  flow.sizes = {job.bandwidth ? size_.value_or(64 << 10) : latency_size_.value_or(8)};
  if (job.bandwidth && job.latency) flow.latency_size = latency_size_.value_or(8);
  if (!job.count && !job.duration) job.duration = loads(plan_.method.pattern) ? Duration(1s) : 100ms;
  flow.connect.timeout = peer_.timeout;
}

/// A threshold of the user's turns off the default comparison with the median. --min-bw as a share of the
/// link's rate does not, since a link that came up slow would meet it.
fabric::Tolerance FabricOptions::tolerance(const Plan& flow) const {
  misuse_if(tolerance_.bandwidth && !flow.job.bandwidth, "--tolerance is for bandwidth, not --mode lat");
  misuse_if(tolerance_.latency && !flow.job.latency, "--lat-tolerance is for latency, not --mode bw");
  fabric::Tolerance chosen = tolerance_;
  const Thresholds& given = flow.thresholds;
  if (!chosen.bandwidth && !given.min_bytes_per_s && !given.min_ops_per_s)
    chosen.bandwidth = kBandwidthTolerance;
  if (!chosen.latency && !given.max_latency_ns) chosen.latency = kLatencyTolerance;
  return chosen;
}

fabric::FabricPlan FabricOptions::plan() const {
  const AccessOptions& access = peer_.access;
  misuse_if(access.open,
            "--open: a server that is open to anyone never sends to a third host; use a key, or --ssh");
  misuse_if(uses_ssh() && !hosts_, "--ssh needs --hosts or --hostfile");
  misuse_if(!access.key_file.empty() && (uses_ssh() || !hosts_),
            "--key-file is for hosts that run `uctool serve`; this run makes its own keys");
  const Pattern pattern = plan_.method.pattern;
  misuse_if(partners_ && pattern == Pattern::kAll, "--partners needs a --pattern other than all");
  fabric::FabricPlan plan = plan_;
  plan.flow = put_.plan();
  settle_flow(plan.flow);
  for (const PortOptions& rail : plan.rails) {
    const std::optional<uint8_t> port = plan.flow.connect.route.path.ends[0].port;
    misuse_if(rail.port && port && rail.port != port, "--device and --ib-port name different ports");
  }
  plan.method.partners = partners_.value_or(pattern == Pattern::kIncast ? 16 : 4);
  plan.method.tolerance = tolerance(plan.flow);
  plan.job_port = access.port.value_or(0);
  return plan;
}

std::vector<fabric::HostSpec> FabricOptions::host_specs() const {
  PeerOptions peer = peer_;
  if (uses_ssh()) {
    peer.access = {};
    // Hundreds of logins cannot all ask for a password.
    if (peer.ssh_command.empty()) peer.ssh_command = "ssh -T -o BatchMode=yes";
  }
  std::vector<fabric::HostSpec> specs;
  for (const std::string& host : hosts_.value_or(std::vector<std::string>())) {
    peer.host = host;
    // The key is read once: its file may be a pipe.
    Destination next = uses_ssh() || specs.empty() ? peer.destination() : specs[0].destination;
    next.host = host;
    next.may_prompt = false;
    specs.push_back({next});
  }
  return specs;
}

void check_host_count(const fabric::FabricPlan& plan) {
  const size_t hosts = plan.hosts.size();
  misuse_if(hosts < 2, fmt::format("fabric needs at least two hosts, and has {}", hosts));
  misuse_if(hosts > fabric::kMaxHosts, fmt::format("there are more than {} hosts", fabric::kMaxHosts));
  misuse_if(
      plan.method.pattern == Pattern::kAll && hosts > fabric::kMaxHostsForAllPairs,
      fmt::format("all pairs are for up to {} hosts; use --pattern quick", fabric::kMaxHostsForAllPairs));
}

}  // namespace uctool
