#include "transport/tcp/tcp.h"

#include <sys/epoll.h>

#include "transport/memory/gpu.h"
#include "transport/tcp/tcp_endpoint.h"

namespace uctool {
namespace tcp {

TcpIface::TcpIface(const IfaceConfig& config)
    : Iface(config),
      sockets_(config.path),
      listener_(sockets_.listen(), config.max_endpoints),
      epoll_(check_system(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
  watched_.reserve(config.max_endpoints);
  awake_.reserve(config.max_endpoints);
  for (const Transfer transfer : {Transfer::kPut, Transfer::kAm}) {
    caps_.limit(transfer, Layout::kShort) = kMaxShort;
    caps_.limit(transfer, Layout::kBcopy) = kMaxBcopy;
  }
  caps_.limit(Transfer::kPut, Layout::kZcopy) = kMaxTransfer;
  caps_.limit(Transfer::kGet, Layout::kBcopy) = kMaxBcopy;
  caps_.limit(Transfer::kGet, Layout::kZcopy) = kMaxTransfer;
  caps_.limit(Transfer::kAm, Layout::kShortIov) = kMaxShort;
  caps_.limit(Transfer::kAm, Layout::kZcopy) = kMaxMessage;
  caps_.max_iov = kMaxIov;
  caps_.max_header = kMaxAmHeader;
  caps_.zcopy_from = kLendFrom;
  if (!config.uses_gpu()) return;
  caps_.drop_puts_and_gets();
  if (config.memory.on_gpu()) open_stage(Gpu::get(config.memory.gpu));
  notes_.emplace_back("tcp stages GPU memory through the host: this is not GPUDirect");
}

std::unique_ptr<Endpoint> TcpIface::create_endpoint() { return std::make_unique<TcpEndpoint>(*this); }

void TcpIface::enrol(TcpEndpoint& endpoint, int operation) noexcept {
  epoll_event event{EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {&endpoint}};
  if (epoll_ctl(epoll_.get(), operation, endpoint.socket().get(), &event) != 0 && operation == EPOLL_CTL_ADD)
    (void)endpoint.fail(Status::kIoError, "epoll_ctl failed: " + explain(errno));
}

void TcpIface::watch(TcpEndpoint& endpoint) noexcept {
  watched_.push_back(&endpoint);
  if (watched_.size() == 2) enrol(*watched_[0], EPOLL_CTL_ADD);
  if (watched_.size() >= 2) enrol(endpoint, EPOLL_CTL_ADD);
}

void TcpIface::unwatch(TcpEndpoint& endpoint) noexcept {
  if (std::erase(watched_, &endpoint) == 0 || watched_.empty()) return;
  enrol(endpoint, EPOLL_CTL_DEL);
  if (watched_.size() == 1) enrol(*watched_[0], EPOLL_CTL_DEL);
}

unsigned TcpIface::poll() noexcept {
  if (answering_ != 0) listener_.poll();
  if (watched_.size() == 1) {
    watched_[0]->notify(EPOLLIN | EPOLLOUT);  // Trying the one socket saves the call of epoll_wait.
  } else if (!watched_.empty()) {
    std::array<epoll_event, 128> ready;
    const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span(ready.data(), static_cast<size_t>(std::max(count, 0))))
      static_cast<TcpEndpoint*>(event.data.ptr)->notify(event.events);
  }
  unsigned events = 0;
  for (size_t i = 0; i < awake_.size();) {
    events += awake_[i]->step();
    if (awake_[i]->doze()) {
      awake_[i] = awake_.back();
      awake_.pop_back();
    } else {
      ++i;
    }
  }
  return events;
}

void TcpIface::check_health() noexcept {
  listener_.poll();  // Otherwise stray connections would fill the listen backlog.
  if (failures() == 0) return;
  for (Endpoint* endpoint : endpoints()) {
    if (endpoint != nullptr) static_cast<TcpEndpoint*>(endpoint)->hang_up_if_failed();
  }
}

Counters TcpIface::counters() const {
  SegmentCounts segments = retired_;
  for (const Endpoint* endpoint : endpoints()) {
    if (endpoint != nullptr) segments.add(static_cast<const TcpEndpoint*>(endpoint)->socket());
  }
  Counters counters = Iface::counters();
  counters.insert({{"tcp.send_calls", send_calls_},
                   {"tcp.receive_calls", receive_calls_},
                   {"tcp.segments", segments.sent},
                   {std::string(kTcpTransport.retransmissions), segments.retransmitted},
                   {"tcp.duplicates", segments.duplicates},
                   {"tcp.strangers", listener_.strangers()}});
  return counters;
}

}  // namespace tcp

constexpr SettingTable kTcpTables[] = {kMemorySettings, kTcpSettings};
constexpr TransportInfo kTcpTransport{.name = "tcp",
                                      .description = "TCP over IPv4 or IPv6",
                                      .needs = TransportInfo::Needs::kSockets,
                                      .retransmissions = "tcp.retransmissions",
                                      .settings = kTcpTables,
                                      .open = make_iface<tcp::TcpIface>,
                                      .select_loop = select_tcp_loop};

}  // namespace uctool
