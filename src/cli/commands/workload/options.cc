#include "cli/commands/workload/options.h"

#include <fmt/core.h>

#include "base/units.h"
#include "bench/workloads/mix_model.h"

namespace uctool {
namespace {

constexpr uint32_t kMaxThreads = 256;
constexpr uint32_t kDefaultDepth = 128;
/// With many queue pairs the default depth falls, so that the total fits any device's completion queue.
constexpr uint32_t kDefaultTotalDepth = 16384;

template <class Keep>
std::vector<std::string> op_names(Keep keep) {
  std::vector<std::string> names;
  for (const Op& op : all_ops()) {
    if (keep(op)) names.emplace_back(op.name);
  }
  return names;
}

/// The operations of --ops, where "atomic" stands for every atomic.
std::vector<std::string> parse_ops(Text text) {
  const std::vector<std::string> wanted = split_list(lower_case(text));
  const auto listed = [&](std::string_view name) {
    return std::find(wanted.begin(), wanted.end(), name) != wanted.end();
  };
  for (const std::string& name : wanted) {
    if (name != "atomic") (void)find_op(name);
  }
  return op_names([&](const Op& op) { return listed(op.name) || (!op.transfer && listed("atomic")); });
}

/// Nearly every perftest command line has these, and each asks for what uctool does anyway.
OptionGroup perftest_group() {
  return {"From perftest",
          {{"-F,--CPU-freq", "", "No warning about the CPU's frequency; uctool never gives one", [](Text) {}},
           {"--report_gbits", "", "Bandwidth in bits a second, as tables always have it", [](Text) {}}}};
}

}  // namespace

WorkloadOptions::WorkloadOptions(std::string test) {
  Job& job = plan_.job;
  job.workload = test == "mix"       ? Workload::kMix
                 : test == "memheap" ? Workload::kMemheap
                                     : Workload::kBenchmark;
  job.ops = {test == "atomic" ? "fadd" : test == "memheap" ? "put" : test};
  if (test == "mix") job.ops = op_names([](const Op&) { return true; });
  job.latency = benchmark();
  job.verify = benchmark() ? Verify::kDuring : Verify::kAll;
  job.heap.size = 256 << 20;
  plan_.test = std::move(test);
}

std::vector<OptionGroup> WorkloadOptions::groups() {
  return {operation_group(), length_group(), load_group(),    checking_group(),
          route_.group(),    peer_.group(),  output_.group(), perftest_group()};
}

OptionGroup WorkloadOptions::operation_group() {
  Job& job = plan_.job;
  const bool mix = job.workload == Workload::kMix;
  const bool memheap = job.workload == Workload::kMemheap;
  const bool atomic = plan_.test == "atomic";
  std::vector<Option> options;
  if (mix)
    options.push_back({"--ops", "LIST", "Operations to draw from, such as put,am,fadd (default: all)",
                       [&job](Text text) { job.ops = parse_ops(text); }});
  if (atomic || memheap) {
    const auto names = op_names([&](const Op& op) { return atomic ? !op.transfer : op.needs_key(); });
    options.push_back(choice_option("--op", names, "Default " + job.ops[0],
                                    [&job, names](size_t i) { job.ops = {names[i]}; }));
  }
  if (atomic || !benchmark()) {
    options.push_back(choice_option(
        "--width", {"32", "64"}, mix ? "Bits in an atomic (default: both)" : "Bits in an atomic (default 64)",
        [&job](size_t i) { job.width = static_cast<uint8_t>(4 << i); }));
  }
  if (atomic) return {"Operation", options};
  const char* sizes = mix       ? "Largest operation (default 4K)"
                      : memheap ? "One size, a list, or doublings as in 8:1M (default 4K)"
                                : "One size, a list, or doublings as in 8:1M (default 8,64K)";
  options.push_back(
      {"-s,--size", mix ? "SIZE" : "SIZES", sizes, [this](Text text) { plan_.sizes = parse_sizes(text); }});
  if (!mix)
    options.push_back({"-a,--all-sizes", "", "Same as --size 1:8M", [this](Text) { all_sizes_ = true; }});
  options.push_back(choice_option(
      "--layout", {"short", "short_iov", "bcopy", "zcopy", "auto"},
      mix ? "Default auto: all of them" : "Default auto: the fastest that fits", [&job](size_t i) {
        job.layout = i < kLayoutNames.size() ? std::optional(static_cast<Layout>(i)) : std::nullopt;
      }));
  if (!memheap) return {"Operation", options};
  options.push_back(
      {"--align", "N", "Alignment of each slot (default: 1, or the atomic's width)", [this](Text text) {
         align_ = parse_size(text);
         misuse_if(*align_ == 0 || *align_ > (2 << 20), fmt::format("'{}' is not from 1 to 2M", text));
       }});
  options.push_back(choice_option("--flush", {"ep", "worker"}, "Flush each endpoint (default), or the worker",
                                  [&job](size_t i) { job.heap.flush_worker = i == 1; }));
  options.push_back({"--heap-size", "SIZE", "Largest heap; more operations sweep it again (default 256M)",
                     [&job](Text text) { job.heap.size = parse_size(text); }});
  return {"Operation", options};
}

OptionGroup WorkloadOptions::length_group() {
  Job& job = plan_.job;
  OptionGroup group{"Length",
                    {{"-n,--count", "N", "Operations in each measurement and direction",
                      [&job](Text text) { job.count = parse_count(text, 1); }},
                     {"-D,--duration", "TIME", "Time for each measurement, such as 10s",
                      [&job](Text text) { job.duration = parse_duration(text); }}}};
  group.options.push_back(
      {"--interval", "TIME",
       "Also a row for each interval of the bandwidth pass, the worst, and the longest stall",
       [this](Text text) {
         plan_.interval = parse_duration(text);
         misuse_if(*plan_.interval < std::chrono::milliseconds(10),
                   fmt::format("'{}' is less than 10ms", text));
       }});
  if (!benchmark()) return group;
  group.options.push_back({"--warmup", "N", "Untimed operations first (default: up to 10 ms of them)",
                           [&job](Text text) { job.warmup = parse_count(text, 0); }});
  group.options.push_back(
      choice_option("--mode", {"lat", "bw", "both"}, "What to measure (default both)", [&job](size_t i) {
        job.latency = i != 1;
        job.bandwidth = i != 0;
      }));
  return group;
}

OptionGroup WorkloadOptions::load_group() {
  OptionGroup group{
      "Load",
      {integer_option<uint32_t>("-t,--tx-depth",
                                "Operations in flight on each queue pair (default: up to 128)", depth_, 1,
                                kMaxTxDepth),
       integer_option<uint32_t>("-q,--qps", "Queue pairs for each thread", qps_, 1, kMaxEndpoints),
       integer_option<uint32_t>("--threads", "Threads at each end", threads_, 1, kMaxThreads),
       {"-b,--bidirectional", "", "Both ends send at once; rows add the two",
        [this](Text) { plan_.bidirectional = true; }}}};
  if (!benchmark() || plan_.test == "atomic") return group;
  group.options.push_back(
      {"--working-set", "SIZE",
       "Buffer that the bandwidth pass goes round: 1G measures memory (default: a cache's worth)",
       [this](Text text) {
         plan_.job.working_set = parse_size(text);
         misuse_if(*plan_.job.working_set == 0 || *plan_.job.working_set > kMaxWorkingSet,
                   fmt::format("'{}' is not from 1 to {}", text, format_size(kMaxWorkingSet)));
       }});
  return group;
}

OptionGroup WorkloadOptions::checking_group() {
  Thresholds& limits = plan_.thresholds;
  OptionGroup group{
      "Checks",
      {choice_option(
           "--verify", {kVerifyNames.begin(), kVerifyNames.end()},
           benchmark()
               ? "Check the timed traffic at no cost to it (default), a second pass, every byte, or nothing"
               : "Everything is always checked",
           [this](size_t i) {
             const auto verify = static_cast<Verify>(i);
             misuse_if(!benchmark() && verify != Verify::kAll && verify != Verify::kDuring,
                       plan_.test + " always checks everything");
             if (benchmark()) plan_.job.verify = verify;
           }),
       integer_option<uint64_t>("--seed", "Replays a run (default: random, and printed)", seed_, 0,
                                UINT64_MAX),
       {"--min-bw", "RATE", "Exit 5 below 380Gb/s, 45GB/s, or 95% of the link",
        [&limits](Text text) { parse_min_bandwidth(text, limits); }},
       {"--min-rate", "RATE", "Exit 5 below this many operations a second, such as 10M",
        [&limits](Text text) { limits.min_ops_per_s = parse_rate(text); }},
       {"--max-stall", "TIME", "Exit 5 if nothing arrives for this long (default: 1s, if that is unusual)",
        [&limits](Text text) { limits.max_stall = parse_duration(text); }},
       {"--max-loss", "SHARE", "Exit 5 if more of the packets are lost, such as 0.01% or 0",
        [&limits](Text text) { limits.max_loss_share = parse_loss(text); }}}};
  if (benchmark()) {
    group.options.push_back(
        {"--max-lat", "TIME", "Exit 5 if the median latency is above this, such as 2us",
         [&limits](Text text) { limits.max_latency_ns = parse_nanoseconds(text, /*needs_unit=*/true); }});
  }
  return group;
}

void WorkloadOptions::settle_operation(Plan& plan) const {
  Job& job = plan.job;
  misuse_if(all_sizes_ && !plan.sizes.empty(), "--size and --all-sizes exclude each other");
  if (all_sizes_) plan.sizes = parse_sizes("1:8M");
  if (job.workload == Workload::kMix) {
    misuse_if(plan.sizes.size() > 1, "--size: mix takes one size, the largest");
    if (plan.sizes.empty()) plan.sizes = {4096};
    (void)mix_kinds(job);
    return;
  }
  const Op& op = find_op(job.ops[0]);
  if (op.transfer) {
    misuse_if(job.width.has_value(), "--width is for atomics, not " + job.ops[0]);
    misuse_if(
        job.layout && !exists(*op.transfer, *job.layout),
        fmt::format("--layout: {} has no {} layout", op.name, name(job.layout.value_or(Layout::kShort))));
    if (plan.sizes.empty()) plan.sizes = parse_sizes(benchmark() ? "8,64K" : "4K");
    job.heap.align = align_.value_or(1);
    return;
  }
  misuse_if(!plan.sizes.empty() || job.layout,
            "--size, --all-sizes and --layout are not for atomics; see --width");
  job.width = job.width.value_or(8);
  plan.sizes = {*job.width};
  job.heap.align = align_.value_or(*job.width);
  misuse_if(job.heap.align % *job.width != 0,
            fmt::format("--align: a {}-bit atomic needs a multiple of {}", 8 * *job.width, *job.width));
}

void WorkloadOptions::settle_passes(Plan& plan) const {
  const Job& job = plan.job;
  const Thresholds& limits = plan.thresholds;
  misuse_if(job.count && job.duration, "--count and --duration exclude each other");
  misuse_if(job.count.value_or(threads_) < threads_, "--count must be at least --threads");
  misuse_if(!job.latency && limits.max_latency_ns,
            "--max-lat needs the latency pass, which --mode bw leaves out");
  misuse_if(!job.bandwidth && (limits.min_bytes_per_s || limits.min_link_share || limits.min_ops_per_s),
            "--min-bw and --min-rate need the bandwidth pass, which --mode lat leaves out");
  misuse_if(
      !job.bandwidth && (plan.bidirectional || plan.interval || job.working_set || depth_.value_or(1) != 1),
      "--bidirectional, --interval, --tx-depth and --working-set are for the bandwidth pass, which --mode "
      "lat leaves out");
  misuse_if(plan.bidirectional && plan.connect.destination.in_process,
            "--bidirectional needs two ends, and --tl self has one");
  const uint64_t largest = *std::max_element(plan.sizes.begin(), plan.sizes.end());
  misuse_if(job.workload == Workload::kMemheap && largest > job.heap.size,
            "--size is larger than --heap-size, " + format_size(job.heap.size));
}

Plan WorkloadOptions::plan() const {
  Plan plan = plan_;
  settle_operation(plan);
  plan.connect = route_.plan(peer_);
  plan.connect.spare_cpus = benchmark() && plan.job.verify != Verify::kOff;
  plan.connect.qps = qps_;
  plan.connect.threads = threads_;
  plan.connect.depth = depth_.value_or(std::min(kDefaultDepth, kDefaultTotalDepth / qps_));
  plan.depth_given = depth_.has_value();
  plan.job.seed = seed_.value_or(random_word() >> 32);
  settle_passes(plan);
  return plan;
}

}  // namespace uctool
