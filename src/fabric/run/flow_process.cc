#include "fabric/run/flow_process.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "base/interrupt.h"
#include "fabric/run/flow_fields.h"

// The child sends an empty message when it is connected, gets one to start, and then sends the outcome.
namespace uctool::fabric {
namespace {

void add_changes(std::vector<CounterChange>& sums, const std::vector<CounterChange>& more) {
  for (const CounterChange& change : more) {
    const auto same = std::ranges::find(sums, change.name, &CounterChange::name);
    if (same == sums.end()) {
      sums.push_back(change);
    } else {
      same->rise += change.rise;
      same->at_least |= change.at_least;
    }
  }
  std::ranges::stable_sort(sums, {}, &CounterChange::trouble);
}

/// Merges the rows of the latency pass and of the bandwidth pass into one.
void add_row(FlowOutcome& outcome, Result row, const std::string& shortfall) {
  if (const std::optional<Result>& first = outcome.row) {
    row.latency = first->latency;
    if (row.checked_share && row.bandwidth && first->checked_share && first->latency) {
      const auto ops = static_cast<double>(row.bandwidth->ops);
      const auto samples = static_cast<double>(first->latency->samples);
      row.checked_share = (*row.checked_share * ops + *first->checked_share * samples) / (ops + samples);
    }
    if (row.gaps && first->gaps) row.gaps->add(*first->gaps);
    row.loss_share = std::max(row.loss_share, first->loss_share);
    if (row.verified_bytes) *row.verified_bytes += first->verified_bytes.value_or(0);
    if (row.retransmissions) *row.retransmissions += first->retransmissions.value_or(0);
    for (size_t end = 0; end < 2; ++end) add_changes(row.changes[end], first->changes[end]);
    if (row.verdict <= Verdict::kUnchecked ||
        (row.verdict == Verdict::kSlow && first->verdict == Verdict::kUnstable))
      row.verdict = first->verdict;
  }
  outcome.row = std::move(row);
  if (!shortfall.empty()) outcome.reason += (outcome.reason.empty() ? "" : "; ") + shortfall;
}

FlowOutcome measure(const Plan& plan, Channel& channel) {
  FlowOutcome outcome;
  RunHooks hooks;
  hooks.started = [&](const ThreadGroup&) {
    channel.send({});
    wait_for_fd(channel.fd(), POLLIN, Clock::now() + plan.connect.timeout / 2);
  };
  hooks.row = [&](const Result& row, const std::string& shortfall) { add_row(outcome, row, shortfall); };
  try {
    run_plan(plan, hooks);
  } catch (const std::exception&) {
    const Error error = current_error();
    outcome.fault = std::min(error.fault, Fault::kBroke);
    outcome.reason = error.account();
  }
  if (outcome.row && outcome.row->bandwidth) {
    // Times of this host's clock; FlowProcess::run() makes them relative.
    outcome.ended = outcome.row->ended.time_since_epoch();
    outcome.started = outcome.ended - to_duration(outcome.row->bandwidth->seconds);
  }
  return outcome;
}

}  // namespace

FlowProcess::FlowProcess(Session& agent, const Plan& plan)
    : agent_(agent), pulse_(share_with_children<Pulse>()) {
  if (const ClientContext* client = agent.client_context)
    client->quotas.charge_qps(client->slot, uint64_t{plan.connect.qps} * plan.connect.threads);
  child_.emplace([&](Fd socket) {
    show_pulse(*pulse_);
    Channel channel(plain_stream(std::move(socket)));
    channel.send(Json::to_cbor(measure(plan, channel)));
    channel.receive();  // Closing with the start message unread would reset the connection.
    return 0;
  });
  channel_.emplace(child_->take_stream());
}

FlowProcess::~FlowProcess() {
  child_.reset();
  if (const ClientContext* client = agent_.client_context) client->quotas.refund_all(client->slot);
}

void FlowProcess::await_ready() { listen(); }

FlowOutcome FlowProcess::run() {
  const Time asked = Clock::now();
  channel_->send({});
  while (!outcome_) listen();
  child_.reset();
  outcome_->started -= asked.time_since_epoch();
  outcome_->ended = Clock::now().time_since_epoch() - outcome_->ended;
  return *outcome_;
}

void FlowProcess::listen() {
  const Duration step = std::min<Duration>(agent_.timeout() / 8, std::chrono::milliseconds(250));
  uint64_t beats = *pulse_;
  for (Time beaten = Clock::now(); !outcome_; agent_.keep_alive()) {
    wait_for_fd(channel_->fd(), POLLIN, Clock::now() + step);
    if (const std::optional<Blob> message = channel_->receive()) {
      if (!message->empty()) outcome_ = Json::from_cbor(*message).get<FlowOutcome>();
      return;
    }
    if (std::exchange(beats, *pulse_) != *pulse_) beaten = Clock::now();
    if (channel_->ended()) {
      outcome_ = {std::nullopt, Fault::kBroke, "the measuring process died"};
    } else if (Clock::now() - beaten > agent_.timeout()) {
      outcome_ = {std::nullopt, Fault::kBroke,
                  fmt::format("the measuring process hung for {:g} s", seconds(agent_.timeout()))};
    }
  }
}

}  // namespace uctool::fabric
