#include "cli/manual/completion.h"

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "cli/manual/spelling.h"
#include "conformance/scenario.h"
#include "transport/loops/operation.h"
#include "transport/registry.h"
#include "transport/verbs/device/facts.h"

namespace uctool {
namespace {

/// What may stand in the place of the word that is being typed.
struct Offer {
  std::string word;
  std::string lead{};  ///< The start of `word` that every offer keeps, such as "--ops=put,".
  std::string_view from_shell = "nothing";
  std::string lines{};

  std::string_view rest() const { return std::string_view(word).substr(lead.size()); }
  void settle_through(char separator) {
    if (const size_t last = rest().rfind(separator); last != std::string_view::npos)
      lead = word.substr(0, lead.size() + last + 1);
  }
  void add(std::string_view name, std::string_view description = "") {
    if (name.starts_with(rest()))
      lines += fmt::format("{}\t{}\n", printable(lead + std::string(name)), printable(description));
  }
};

/// The words of "a|b", "a,b" or "a|b[:N][,TARGET]".
void offer_choices(Offer& offer, std::string choices) {
  if (choices.find(',') != std::string::npos) offer.settle_through(',');
  std::replace(choices.begin(), choices.end(), ',', '|');
  std::istringstream parts(choices);
  for (std::string part; std::getline(parts, part, '|');) {
    const std::string name = part.substr(0, part.find_first_of("[]"));
    if (!name.empty() && (name[0] < 'A' || name[0] > 'Z')) offer.add(name);
  }
}

void offer_devices(Offer& offer, const TransportInfo* transport) {
  const bool sockets = transport != nullptr && transport->needs == TransportInfo::Needs::kSockets;
  const std::vector<PortFacts> ports = sockets ? std::vector<PortFacts>() : read_rdma_facts().ports;
  const bool with_port = offer.rest().find(':') != std::string_view::npos;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (with_port || i == 0 || ports[i].device != ports[i - 1].device)
      offer.add(with_port ? ports[i].name() : ports[i].device, ports[i].summary());
  }
  if (!ports.empty() || (transport != nullptr && !sockets)) return;
  const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> netdevs(if_nameindex(),
                                                                                     if_freenameindex);
  for (const auto* netdev = netdevs.get(); netdev != nullptr && netdev->if_name != nullptr; ++netdev)
    offer.add(netdev->if_name, "netdev, for tcp");
}

void offer_settings(Offer& offer, const Option& option, const TransportInfo* transport) {
  for (const SettingInfo* setting : all_settings()) {
    if (transport != nullptr && !transport->obeys(setting->key)) continue;
    const std::string key = std::string(setting->key) + "=";
    try {
      option.take(key + std::string(setting->default_value));
    } catch (const Error&) {
      continue;  // This command refuses the setting.
    }
    if (!offer.rest().starts_with(key)) {
      offer.add(key, setting->help);
      continue;
    }
    offer.lead += key;
    return offer_choices(offer,
                         std::string(setting->choices.empty() ? setting->default_value : setting->choices));
  }
}

void offer_values(Offer& offer, const Option& option, const TransportInfo* transport) {
  const std::string name = long_name(option);
  const std::string& kind = is_positional(option) ? option.names : option.value;
  if (name == "--tl") {
    for (const TransportInfo& each : transports()) offer.add(each.name, each.description);
  } else if (name.ends_with("device")) {
    offer_devices(offer, transport);
  } else if (name == "--set") {
    offer_settings(offer, option, transport);
  } else if (name == "--filter") {
    offer.settle_through(',');
    for (const auto& scenario : conformance::scenarios()) offer.add(scenario.name, scenario.proves);
  } else if (name == "--ops") {
    offer.settle_through(',');
    for (const Op& op : all_ops()) offer.add(op.name);
  } else if (kind.find('|') != std::string::npos) {
    offer_choices(offer, kind);
  } else if (kind == "FILE" || kind == "DIR" || kind == "HOST") {
    offer.from_shell = kind == "FILE" ? "files" : kind == "DIR" ? "folders" : "hosts";
  }
}

/// What the finished words of a command line have said.
struct Said {
  const Option* awaits_value = nullptr;
  bool positional = false;
  const TransportInfo* transport = nullptr;

  void name_transport(std::string_view name) {
    for (const TransportInfo& each : transports()) {
      if (each.name == name) transport = &each;
    }
  }

  Said(const Command& command, std::span<const std::string> words) {
    for (const std::string& word : words) {
      if (awaits_value != nullptr) {
        if (awaits_value->names == "--tl") name_transport(word);
        awaits_value = nullptr;
      } else if (const Option* option = find_option(command, word)) {
        if (!option->value.empty()) awaits_value = option;
      } else if (word.starts_with("--tl=")) {
        name_transport(word.substr(word.find('=') + 1));
      } else if (!word.starts_with('-')) {
        positional = true;
      }
    }
  }
};

void offer_arguments(Offer& offer, const Command& command, const Said& said) {
  if (said.awaits_value != nullptr) return offer_values(offer, *said.awaits_value, said.transport);
  if (const size_t equals = offer.word.find('='); equals != std::string::npos) {
    if (const Option* option = find_option(command, offer.word.substr(0, equals))) {
      offer.lead = offer.word.substr(0, equals + 1);
      return offer_values(offer, *option, said.transport);
    }
  }
  const std::vector<const Option*> options = options_of(command);
  for (const Option* option : options) {
    if (is_positional(*option) && !offer.word.starts_with('-') && (option->repeats || !said.positional))
      return offer_values(offer, *option, said.transport);
  }
  for (const Option* option : options) {
    if (is_positional(*option)) continue;
    offer.add(offer.word.size() == 2 && offer.word != "--" ? spellings(*option).front() : long_name(*option),
              option->help);
  }
  offer.add("--help", "The common options, and examples");
  offer.add("--help-all", "Every option");
}

}  // namespace

std::string complete(const std::vector<Command>& commands, std::span<const std::string> words) {
  if (words.size() == 2 && words[0] == "help") words = words.subspan(1);
  Offer offer{words.empty() ? "" : words.back()};
  if (words.size() > 1) {
    if (const Command* command = find_command(commands, words[0]))
      offer_arguments(offer, *command, Said(*command, words.subspan(1, words.size() - 2)));
  } else if (offer.word.starts_with('-')) {
    offer.add("--help", "The commands, and examples");
    offer.add("--version", "The version");
  } else {
    for (const Command& command : commands) {
      if (!command.summary.empty()) offer.add(command.name, command.summary);
    }
  }
  return fmt::format("{}\n{}", offer.from_shell, offer.lines);
}

}  // namespace uctool
