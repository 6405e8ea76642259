#include "nic/settings.h"

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace model {
namespace {

std::string text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool flag(const char* name) { return !text(name).empty(); }

uint32_t number(const char* name, uint32_t otherwise) {
  return flag(name) ? static_cast<uint32_t>(std::stoul(text(name))) : otherwise;
}

}  // namespace

const Settings& settings() {
  // Never destroyed: the engine thread runs until the process is gone.
  static const Settings* const instance = new Settings{
      .directory = text("MLX5_MODEL_DIR"),
      .faults = text("MLX5_MODEL_FAULTS"),
      .faults_from_ms = number("MLX5_MODEL_FAULTS_FROM", 0),
      .faults_until_ms = number("MLX5_MODEL_FAULTS_UNTIL", UINT32_MAX),
      .max_message = number("MLX5_MODEL_MAX_MSG", 1U << 30),
      .max_inline = number("MLX5_MODEL_MAX_INLINE", 1024),
      .mtu = number("MLX5_MODEL_MTU", 4096),
      .devx = !flag("MLX5_MODEL_NO_DEVX"),
      .odp = !flag("MLX5_MODEL_NO_ODP"),
      .dma_buf = !flag("MLX5_MODEL_NO_DMABUF"),
      .peer_memory = flag("MLX5_MODEL_PEER_MEMORY"),
      .masked_atomics = !flag("MLX5_MODEL_NO_MASKED_ATOMIC"),
      .strict_doorbell = flag("MLX5_MODEL_STRICT_DOORBELL"),
      .grh_required = flag("MLX5_MODEL_GRH_REQUIRED"),
      .port_down = flag("MLX5_MODEL_PORT_DOWN"),
      .fail_queries = flag("MLX5_MODEL_FAIL_QUERIES"),
      .host_order_cqe = flag("MLX5_MODEL_HOST_ORDER_CQE"),
      .verbose = flag("MLX5_MODEL_VERBOSE"),
  };
  return *instance;
}

void explain(const char* format, ...) {
  if (!settings().verbose) return;
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "mlx5 model [%d]: %s\n", getpid(), line);
}

}  // namespace model
