#pragma once

#include <toml++/toml.h>

#include <string>

namespace shardc::ir::job {

/// The place of a value that came from an override.
inline constexpr std::string_view kOverridePlace = "--set";

/// Applies "KEY=VALUE" to a job's TOML. A number in the dotted key chooses one of several sections.
void applyOverride(toml::table &document, const std::string &assignment);

} // namespace shardc::ir::job
