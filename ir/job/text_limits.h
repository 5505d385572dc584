#pragma once

#include <string>
#include <string_view>

namespace shardc::ir::job {

/// Refuses a text that is too long to be a job, or whose keys would exhaust the parser's stack.
void checkTextLimits(std::string_view text, const std::string &path);

} // namespace shardc::ir::job
