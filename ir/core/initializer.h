#pragma once

#include "ir/core/module.h"

#include <array>
#include <optional>
#include <string>

namespace shardc::ir {

enum class InitializerKind : uint8_t { Constant, Uniform, Normal, TruncatedNormal };
constexpr auto namesOf(InitializerKind) {
  return std::array{"constant", "uniform", "normal", "truncated_normal"};
}

/// Why values cannot be drawn from this recipe, or nothing if they can. `mean` may be left out.
std::optional<std::string> initializerProblem(const Recipe &recipe);

} // namespace shardc::ir
