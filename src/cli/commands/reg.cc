#include <fmt/core.h>

#include <list>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "bench/registration_cost.h"
#include "cli/common_options.h"
#include "cli/output/context.h"
#include "results/show.h"
#include "session/cpu.h"
#include "transport/registry.h"
#include "transport/verbs/device/settings.h"

namespace uctool {
namespace {

/// The transport whose ODP capabilities decide whether the method odp is on offer.
constexpr std::string_view kTransport = "rc_verbs";
const std::vector<std::string> kAccessNames = {"local", "read", "write"};

struct RegOptions {
  std::vector<uint64_t> sizes = parse_sizes("4K,64K,2M,64M");
  std::optional<uint64_t> samples;
  std::optional<Access> access;
  PortOptions port;
  MemoryType memory;
  Settings settings;
  std::optional<int> cpu;
  FormatOptions output;

  OptionGroup group();
  void set(Text assignment);
  void set_memory(Text name);
  RegistrationPlan plan() const;
};

OptionGroup RegOptions::group() {
  return {"Registration",
          {{"-s,--size", "SIZES", "One size, a list, or doublings as in 4K:1G (default 4K,64K,2M,64M)",
            [this](Text text) { sizes = parse_sizes(text); }},
           {"-n,--count", "N", "Samples of each size (default: what fits in 0.2 s, from 5 to 1000)",
            [this](Text text) { samples = parse_count(text, 1); }},
           choice_option("--access", kAccessNames,
                         "What peers may do (default write; local with reg.odp_implicit=y)",
                         [this](size_t index) { access = static_cast<Access>(index); }),
           {"-d,--device", "NAME[:PORT]", "RDMA device", [this](Text text) { port = parse_device(text); }},
           {"--mem", "host|huge|cuda", "Memory; cuda:1 is GPU 1 (default host)",
            [this](Text text) { set_memory(text); }},
           {"--set", "KEY=VALUE", "A reg.* or mem.* setting; reg.methods lists the methods to time",
            [this](Text text) { set(text); }, true},
           integer_option<uint16_t>("--cpu", "Run here (default: a core near the device)", cpu, 0, 8191)}};
}

bool obeyed(std::string_view setting) { return setting.starts_with("reg.") || setting.starts_with("mem."); }

void RegOptions::set(Text assignment) {
  assign(settings, assignment);
  misuse_if(!obeyed(assignment), "reg obeys only the reg.* and mem.* settings");
}

void RegOptions::set_memory(Text name) {
  memory = parse_memory(name)[0];
  misuse_if(name.find(',') != std::string::npos, "reg has only one end");
  misuse_if(memory.kind == MemoryType::kCudaManaged, "a NIC cannot register managed memory");
}

RegistrationPlan RegOptions::plan() const {
  misuse_if(memory.on_gpu() && settings.enabled(kMemNonblock), "mem.nonblock=y is for host memory");
  // The implicit ODP MR serves only memory with no remote access.
  const Access usual = settings.enabled(kRegOdpImplicit) ? Access::kLocal : Access::kReadWrite;
  return {0, access.value_or(usual), {false, !settings.enabled(kMemNonblock), memory}, samples};
}

std::vector<Column> columns() {
  return {{name(field::kDevice), ""},
          {name(field::kMethod), "method", -6},
          {name(field::kAccess), ""},
          {name(field::kMem), ""},
          {name(field::kSize), "size", 6, show_size},
          {name(field::kPass), "pass", -6},
          {"chunks", "chunks", 6},
          {"samples", "samples", 7},
          {name(field::kRegP50), "register", 9, show_time},
          {"reg_min_ns", "min", 8, show_time},
          {"reg_max_ns", "max", 8, show_time},
          {name(field::kDeregP50), "deregister", 10, show_time},
          {"dereg_min_ns", ""},
          {"dereg_max_ns", "max", 8, show_time},
          {"time", ""}};
}

void append_spread(std::vector<Value>& row, const Histogram& times) {
  for (const uint64_t time : {times.percentile(0.5), times.min(), times.max()}) {
    row.emplace_back(static_cast<double>(time));
  }
}

/// A method that the user named must be on offer; any other is left out with a note.
std::list<Registrar> open_methods(const Device& device, Settings settings, MemoryType memory) {
  const bool named = settings.has(kRegMethods);
  std::list<Registrar> methods;
  const char* usual = memory.on_gpu() ? "direct,rcache" : "direct,rcache,odp";
  for (const std::string& method : split_list(named ? settings.text(kRegMethods) : usual)) {
    assign(settings, "reg.methods=" + method);
    try {
      methods.emplace_back(device, kTransport, settings);
    } catch (Error& error) {
      error.remedy.clear();
      if (named || error.code != EOPNOTSUPP) throw;
      say(std::string("note: left out ") + error.what());
    }
  }
  return methods;
}

void time_methods(const RegOptions& options, const std::string& command, Sink& sink) {
  const HostFacts host = read_host_facts(/*with_rdma=*/true);
  const PathSide side{"this host", host.rdma};
  PathOptions requested;
  requested.ends = {options.port, options.port};
  const Path path = choose_path({side, side}, requested, /*need_mlx5=*/false);
  const int cpu = options.cpu ? *options.cpu : pick_cpus(1, path.ends[0].device, {})[0];
  pin_thread(cpu);
  const Device device(path.ends[0], ibv_open_device);
  std::list<Registrar> methods = open_methods(device, options.settings, options.memory);

  RegistrationPlan plan = options.plan();
  const std::string& access = kAccessNames[static_cast<size_t>(plan.access)];
  const std::string memory = options.memory.name();
  auto settings = find_transport(kTransport).settings_in_force(options.settings);
  std::erase_if(settings,
                [](const auto& entry) { return !obeyed(entry.first) || entry.first == "reg.methods"; });
  sink.begin(
      {fmt::format("reg on {} ({}, CPU {}): {} memory, {} access", host.hostname, path.ports[0].name(), cpu,
                   memory, access)},
      {{"version", version()}, {"command", command}, {"local", describe_host(host)}, {"settings", settings}});
  for (Registrar& registrar : methods) {
    for (const uint64_t size : options.sizes) {
      plan.size = size;
      const RegistrationCost cost = time_registration(registrar, plan);
      for (const RegistrationTimes* times : {&cost.first, &cost.repeat}) {
        std::vector<Value> row = {path.ports[0].name(),
                                  registrar.method(),
                                  access,
                                  memory,
                                  size,
                                  std::string(times == &cost.first ? "first" : "repeat"),
                                  cost.chunks,
                                  times->registering.count()};
        append_spread(row, times->registering);
        append_spread(row, times->releasing);
        row.push_back(timestamp());
        sink.row(row);
      }
    }
  }
}

}  // namespace

Command reg_command() {
  const auto options = std::make_shared<RegOptions>();
  return {"reg",
          "Time memory registration on this host, by size and method",
          {options->group(), options->output.group()},
          [options](const std::vector<std::string>& words) {
            OutputFile file(options->output.path);
            const auto sink = make_sink(options->output.chosen(), columns(), file);
            fill_sink(*sink, file, [&] { time_methods(*options, shell_words(words), *sink); });
            return kExitPassed;
          }};
}

}  // namespace uctool
