#include "bench/run/thread_group.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "base/interrupt.h"
#include "session/cpu.h"

namespace uctool {

ThreadGroup::Member::Member(const ConnectPlan& plan, const std::atomic<bool>& cancelled)
    : node(plan.timeout), far_end(node.session, plan.destination) {
  node.session.cancelled = &cancelled;
}

ThreadGroup::ThreadGroup(const ConnectPlan& plan) {
  try {
    for (uint32_t i = 0; i < plan.threads; ++i)
      members_.push_back(std::make_unique<Member>(plan, cancelled_));
    const bool with_rdma = plan.route.needs_rdma_facts();
    std::array<HostFacts, 2> hosts = {members_[0]->far_end.peer().own_facts(with_rdma)};
    // A child has this host's devices, which need not be opened twice.
    const bool local = plan.destination.host.empty();
    for (size_t i = members_.size(); i-- > 0;)
      hosts[1] = members_[i]->far_end.greet(with_rdma && !local && i == 0);
    if (local) hosts[1].rdma = hosts[0].rdma;
    if (!plan.destination.launcher.empty()) hosts[0].ip = source_address_for(hosts[1].ip);
    if (plan.greeted) plan.greeted(peer(), hosts);
    route_ = choose_route(plan.route, hosts, local ? "this host" : plan.destination.host);
    choose_cpus(plan);
    connect(plan);
  } catch (const std::exception&) {
    Error error = current_error();
    for (const auto& member : members_) member->far_end.peer().leave(&error);
    if (error.stage.empty()) error.stage = "set-up";
    throw Error(error);
  }
}

void ThreadGroup::choose_cpus(const ConnectPlan& plan) {
  const bool shared = route_.hosts[0].same_machine(route_.hosts[1]);
  for (size_t end = 0; end < 2; ++end) {
    if (!plan.first_cpus[end]) continue;
    cpus_[end].resize(plan.threads);
    std::iota(cpus_[end].begin(), cpus_[end].end(), *plan.first_cpus[end]);
  }
  if (cpus_[0].empty()) cpus_[0] = pick_cpus(plan.threads, route_.path.ends[0].device, {});
  if (plan.destination.in_process) {
    cpus_[1] = cpus_[0];
  } else if (cpus_[1].empty()) {
    cpus_[1] = members_[0]->far_end.pick_cpus(plan.threads, route_.path.ends[1].device,
                                              shared ? cpus_[0] : std::vector<int>{});
  }
  std::set<int> distinct(cpus_[0].begin(), cpus_[0].end());
  const bool both_here = shared && !plan.destination.in_process;
  if (both_here) distinct.insert(cpus_[1].begin(), cpus_[1].end());
  if (distinct.size() < plan.threads * (both_here ? 2U : 1U)) {
    notes_.emplace_back("threads of this run share a CPU, so latency and rates are affected");
  }
  // Spare CPUs check data, which only a NIC delivers too fast for one core. With --cpu, none are taken.
  for (size_t end = 0; end < 2; ++end) {
    if (plan.spare_cpus && route_.transport->rdma() && !plan.first_cpus[end]) choose_spare_cpus(plan, end);
  }
}

void ThreadGroup::choose_spare_cpus(const ConnectPlan& plan, size_t end) {
  std::vector<int> taken = cpus_[end];
  if (route_.hosts[0].same_machine(route_.hosts[1])) {
    for (const auto* other : {&cpus_[1 - end], &spare_cpus_[1 - end]})
      taken.insert(taken.begin(), other->begin(), other->end());
  }
  const size_t wanted = plan.threads * Session::kMaxSpareCpus;
  const std::string& device = route_.path.ends[end].device;
  for (const int cpu :
       end == 0 ? pick_cpus(wanted, device, taken) : members_[0]->far_end.pick_cpus(wanted, device, taken)) {
    if (std::ranges::find(taken, cpu) != taken.end()) break;  // There are no more free cores.
    taken.push_back(spare_cpus_[end].emplace_back(cpu));
  }
}

void ThreadGroup::connect(const ConnectPlan& plan) {
  const auto& ends = route_.path.ends;
  const std::string transport(route_.transport->name);
  const IfaceConfig own{transport,  ends[0],        plan.route.settings, plan.qps,
                        plan.depth, plan.memory[0], plan.memory[1]};
  run([&](size_t index, Member& member) {
    Session& session = member.node.session;
    std::array<std::vector<int>, 2> spare;
    for (size_t end = 0; end < 2; ++end) {
      for (size_t i = index; i < spare_cpus_[end].size(); i += plan.threads)
        spare[end].push_back(spare_cpus_[end][i]);
    }
    session.spare_cpus = spare[0];
    const auto far_notes = member.far_end.join(own, ends[1], plan.qps, cpus_[1][index], spare[1]);
    if (index != 0) return;
    const std::vector<std::string>& own_notes = session.iface().notes();
    notes_.insert(notes_.end(), own_notes.begin(), own_notes.end());
    if (far_notes == own_notes) return;
    for (const std::string& note : far_notes)
      notes_.push_back("at " + member.far_end.peer().name() + ": " + note);
  });
}

std::vector<Meter*> ThreadGroup::meters() const {
  std::vector<Meter*> meters;
  meters.reserve(members_.size());
  for (const auto& member : members_) meters.push_back(&member->node.meter);
  return meters;
}

std::array<Counters, 2> ThreadGroup::counters() {
  std::array<Counters, 2> sums;
  for (const auto& member : members_) {
    for (const auto& [name, count] : member->node.session.iface().counters()) sums[0][name] += count;
    if (member->far_end.peer().loopback()) continue;
    for (const auto& [name, count] : member->far_end.counters()) sums[1][name] += count;
  }
  return sums;
}

BarrierResult ThreadGroup::barrier(Member& member, bool more) {
  const uint64_t held = barriers_;
  if (more) any_more_ = true;
  if (++arrived_ == members_.size()) {
    last_barrier_ = {Clock::now(), any_more_.exchange(false)};
    arrived_ = 0;
    ++barriers_;
  } else {
    member.node.session.wait_for_peer([&] { return barriers_ != held; });
  }
  return last_barrier_;
}

void ThreadGroup::run(const std::function<void(size_t, Member&)>& work) {
  std::optional<Error> first;
  std::atomic<bool> stopping = false;
  const auto stop = [&](Member& member) {
    Error error = current_error();
    error.stage = member.node.session.stage;
    if (!stopping.exchange(true)) first = error;
    cancel();
    member.far_end.peer().leave(&error);
  };
  const auto run_one = [&](size_t index) {
    Member& member = *members_[index];
    try {
      pin_thread(cpus_[0][index]);
      work(index, member);
      barrier(member, false);  // An idle member must still answer its far end.
    } catch (const std::exception&) {
      stop(member);
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      for (size_t index = 1; index < members_.size(); ++index) threads.emplace_back(run_one, index);
      run_one(0);
    } catch (const std::exception&) {
      stop(*members_[0]);
    }
  }
  if (!first) return;
  // A signal to the whole process group may have ended a far end first.
  if (std::optional<Error> stopped = interruption(); stopped && first->fault == Fault::kBroke) {
    stopped->stage = first->stage;
    first = stopped;
  }
  throw Error(*first);
}

}  // namespace uctool
