#pragma once

#include <string>
#include <string_view>
#include <vector>

// Lists of hosts as people write them. Each throws a Fault::kMisuse that quotes what is wrong.
namespace uctool {

/// "n1,n2", "node[001-512]" or "r[1-2]n[1,3-4]", in order and without repeats. Comments after '#', and slot
/// counts as in "n1 slots=4" or "n1:4", are left out.
std::vector<std::string> parse_hosts(std::string_view text);
/// The same from a file.
std::vector<std::string> read_hostfile(const std::string& path);

}  // namespace uctool
