#include "base/version.h"

const char* uctool::version() { return UCTOOL_VERSION; }
