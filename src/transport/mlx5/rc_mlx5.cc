#include "transport/mlx5/rc_mlx5.h"

#include "transport/mlx5/mlx5_iface.h"
#include "transport/mlx5/settings.h"

namespace uctool {
namespace {

using Queue = mlx5::SendQueue<mlx5::Connected>;

class RcMlx5Iface final : public mlx5::Mlx5Iface {
 public:
  explicit RcMlx5Iface(const IfaceConfig& config) : Mlx5Iface(config) {
    discover_caps(Queue::kMaxInline, /*dynamic=*/false);
  }

  std::unique_ptr<Endpoint> create_endpoint() override {
    Handle<ibv_qp> qp = create_qp(sender_attributes(Queue::kMaxInline));
    const mlx5::SendRing ring = send_ring(qp.get());
    return std::make_unique<RcMlx5Endpoint>(*this, std::move(qp), ring);
  }

 private:
  unsigned poll() noexcept override { return poll_cqs<Queue>(); }
};

}  // namespace

constexpr SettingTable kRcMlx5Tables[] = {kMemorySettings, kRegistrationSettings, kReliableSettings,
                                          kMlx5Settings};
constexpr TransportInfo kRcMlx5Transport{.name = "rc_mlx5",
                                         .description = "reliable connections, driving mlx5 queues directly",
                                         .needs = TransportInfo::Needs::kMlx5Device,
                                         .qp_type = TransportInfo::QpType::kRc,
                                         .settings = kRcMlx5Tables,
                                         .open = make_iface<RcMlx5Iface>,
                                         .select_loop = select_rc_mlx5_loop};

}  // namespace uctool
