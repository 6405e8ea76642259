// The fixed facts of the modelled device, and the switches that with-mlx5-model passes in the environment.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace model {

inline constexpr uint16_t kLid = 1;
// Must match the GID in the sysfs tree that with-mlx5-model makes.
inline constexpr std::array<uint8_t, 16> kGid = {0xfe, 0x80, 0,    0,    0,    0,    0,    0,
                                                 0x02, 0x00, 0x5e, 0xff, 0xfe, 0x00, 0x53, 0x01};
inline constexpr uint32_t kLogMaxQueue = 15;
inline constexpr uint32_t kLogMaxCq = 22;
inline constexpr uint32_t kLogMaxReads = 4;
// A QP number is the number of its process (the node) followed by this many bits.
inline constexpr uint32_t kLogMaxQps = 14;
inline constexpr uint32_t kMaxNodes = (1U << (24 - kLogMaxQps)) - 2;

struct Settings {
  std::string directory;
  std::string faults;
  uint32_t faults_from_ms;
  uint32_t faults_until_ms;
  uint32_t max_message;
  uint32_t max_inline;
  uint32_t mtu;
  bool devx;
  bool odp;
  bool dma_buf;
  bool peer_memory;
  bool masked_atomics;
  bool strict_doorbell;
  bool grh_required;
  bool port_down;
  bool fail_queries;
  bool host_order_cqe;
  bool verbose;
};

const Settings& settings();

// Under --verbose, tells on standard error why something was refused or failed.
void explain(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace model
