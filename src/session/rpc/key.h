#pragma once

#include <string>

namespace uctool {

/// The secret that `serve` and its clients share.
struct AuthKey {
  std::string secret;  ///< Empty with --open.
  std::string origin;  ///< Where it came from, for messages.

  bool open() const { return secret.empty(); }
};

/// UCTOOL_KEY, else `file` if it is given, else the user's default file. With `create`, a missing file is
/// made with a new key that only its owner can read.
AuthKey load_key(const std::string& file, bool create);
/// 256 random bits, as text.
std::string random_secret();

}  // namespace uctool
