#pragma once

#include <string>
#include <vector>

namespace shardc::runtime {

/// The files that each pattern names, pattern by pattern, with `day_2` before `day_10`. The name of
/// an existing file is never read as a glob. Throws if a pattern matches nothing.
std::vector<std::string> expandPatterns(const std::vector<std::string> &patterns);

} // namespace shardc::runtime
