#pragma once

namespace uctool {

/// "0.2.0"
const char* version();

}  // namespace uctool
