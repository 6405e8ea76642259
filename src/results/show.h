#pragma once

#include <string>

#include "results/sink.h"

// How a table shows a value, with its unit.
namespace uctool {

std::string show_size(const Value& value);
std::string show_time(const Value& value);  ///< Takes nanoseconds.
std::string show_rate(const Value& value);
std::string show_bits(const Value& value);  ///< Takes bytes a second.
std::string show_yes_no(const Value& value);

}  // namespace uctool
