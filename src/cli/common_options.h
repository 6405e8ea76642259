#pragma once

#include <optional>
#include <string>

#include "bench/run/thread_group.h"
#include "cli/command.h"
#include "cli/values.h"
#include "results/sink.h"

// Option groups that several subcommands share. Each writes to an object that must outlive the parsing.
namespace uctool {

/// An option that takes any text but the empty one.
Option text_option(std::string names, std::string value, std::string help, std::string& target);

/// An option that takes a whole number.
template <class Integer, class Target>
Option integer_option(std::string names, std::string help, Target& target, Integer min, Integer max) {
  return {std::move(names), "N", std::move(help),
          [&target, min, max](Text text) { target = static_cast<Integer>(parse_integer(text, min, max)); }};
}

/// An option that takes one of `choices`, and passes on which.
Option choice_option(std::string names, const std::vector<std::string>& choices, std::string help,
                     std::function<void(size_t)> take);

struct AccessOptions {
  std::optional<uint16_t> port;
  std::string key_file;
  bool open = false;

  std::vector<Option> options(bool server);
  AuthKey key(bool server) const;
};

/// HOST, and how to reach it.
struct PeerOptions {
  std::string host;
  AccessOptions access;
  Duration timeout = std::chrono::seconds(10);
  bool ssh = false;
  std::string ssh_command;
  std::string remote_path;

  bool uses_ssh() const { return ssh || !ssh_command.empty() || !remote_path.empty(); }

  OptionGroup group();
  Destination destination() const;
};

/// The transport, the device, the path and the CPUs.
struct RouteOptions {
  RouteConstraints requested;
  std::optional<uint8_t> ib_port;
  std::array<std::optional<int>, 2> cpus;
  std::array<MemoryType, 2> memory{};

  OptionGroup group();
  /// The plan, but for its threads, QPs and depth.
  ConnectPlan plan(const PeerOptions& peer) const;
};

struct FormatOptions {
  std::optional<Format> format;
  std::string path;
  bool offers_junit = false;
  bool offers_prometheus = false;

  OptionGroup group();
  /// With no format given, the ending of the file's name decides. It refuses a name that ends in .html.
  Format chosen() const;
};

}  // namespace uctool
