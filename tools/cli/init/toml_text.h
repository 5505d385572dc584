#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardc::tools {

/// Quoted for TOML, and safe in a comment too.
std::string tomlText(std::string_view text);
std::string tomlList(const std::vector<std::string> &texts);

} // namespace shardc::tools
