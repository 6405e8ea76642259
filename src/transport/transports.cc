// The list of transports. It has a file to itself so that a test program can link another.
#include "transport/mlx5/dc_mlx5.h"
#include "transport/mlx5/rc_mlx5.h"
#include "transport/registry.h"
#include "transport/self/self.h"
#include "transport/shm/shm.h"
#include "transport/tcp/tcp.h"
#include "transport/verbs/rc/rc_verbs.h"
#include "transport/verbs/ud/ud_verbs.h"

namespace uctool {

const std::vector<TransportInfo>& transports() {
  static const std::vector<TransportInfo> all = {kSelfTransport,    kShmTransport,     kTcpTransport,
                                                 kRcVerbsTransport, kUdVerbsTransport, kRcMlx5Transport,
                                                 kDcMlx5Transport};
  return all;
}

}  // namespace uctool
