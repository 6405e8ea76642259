#pragma once

#include <string_view>

#include "base/error.h"

// What the errors of verbs, of rdma_cm and of a stalled run usually mean.
namespace uctool {

struct Symptom {
  Cause sign;
  /// The checks that could explain the error, separated by spaces. With none, the hosts need not be examined.
  std::string_view checks;
  bool probe = false;  ///< Whether trying the path again can tell more.
  /// The cause and advice to give if no check explains the error. Empty leaves the error as it is.
  std::string_view cause;
  std::string_view advice;

  bool explained_by(std::string_view check) const;
};

/// Null for an error that needs no further explanation.
const Symptom* symptom_of(const Error& error);

}  // namespace uctool
