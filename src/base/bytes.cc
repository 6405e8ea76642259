#include "base/bytes.h"

#include <sys/random.h>

namespace uctool {

uint64_t random_word() {
  uint64_t word = 0;
  check_system(getrandom(&word, sizeof word, 0), "getrandom");
  return word;
}

}  // namespace uctool
