#include "fabric/run/members.h"

#include <fmt/core.h>

#include "fabric/run/agent.h"

namespace uctool::fabric {
namespace {

bool is_loopback(const std::string& ip) { return ip.starts_with("127.") || ip == "::1"; }

}  // namespace

Members::Members(const std::vector<HostSpec>& host_specs, Duration timeout, bool with_rdma, uint16_t job_port)
    : members_(host_specs.size()),
      pool_(host_specs.size(), timeout, [this](size_t host, const Error& error) { note_loss(host, error); }) {
  const auto enlist = [this, with_rdma, job_port](size_t host, FarEnd& far_end) {
    Member& member = members_[host];
    const HostFacts facts = far_end.greet(with_rdma);
    member.interfaces = interfaces_of(far_end.peer());
    if (far_end.peer().remote) {
      const ServerAddress address = start_server(far_end.peer(), job_port);
      member.server = {member.name, address.port, {address.secret, "the job"}};
    }
    member.server.address = facts.ip;
    member.facts = facts;
  };
  for (size_t host = 0; host < host_specs.size(); ++host) {
    const auto& [destination, absence] = host_specs[host];
    members_[host] = {destination.host, std::nullopt, {}, destination, absence};
    if (absence.empty()) pool_.connect(host, destination, enlist);
  }
  pool_.settle();
}

void Members::note_loss(size_t host, const Error& error) {
  members_[host].loss = error.what();
  if (remedy_.empty()) remedy_ = error.remedy;
  if (on_loss) on_loss(host);
}

Destination Members::destination(Flow flow) const {
  Destination server = members_[flow.target].server;
  // A host's own name often stands for a loopback address, so the coordinator's host may be known by one.
  const std::string& source = members_[flow.source].server.address;
  if (is_loopback(server.address) && !is_loopback(source)) server.address = source_address_for(source);
  return server;
}

void Members::require_two() const {
  const auto lost = [](const Member& member) { return !member.loss.empty(); };
  const auto missing = std::count_if(members_.begin(), members_.end(), lost);
  if (std::ssize(members_) - missing >= 2) return;
  const Member& first = *std::find_if(members_.begin(), members_.end(), lost);
  throw Error(Fault::kCannotStart,
              fmt::format("{} of the {} hosts cannot be used, such as {}: {}", missing, members_.size(),
                          first.name, first.loss),
              remedy_);
}

}  // namespace uctool::fabric
