#pragma once

#include <map>
#include <string>

namespace shardc::runtime {

/// The roles' own scalar state in a checkpoint. Each number is stored bit for bit.
using NamedNumbers = std::map<std::string, double>;

inline double numberOr(const NamedNumbers &numbers, const std::string &name, double fallback) {
  const auto found = numbers.find(name);
  return found == numbers.end() ? fallback : found->second;
}

} // namespace shardc::runtime
