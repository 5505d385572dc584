#pragma once

#include "ir/core/module.h"

#include <array>
#include <string_view>
#include <utility>

namespace shardc::ir::text {

/// The words that may follow a parameter's type, each of which sets one flag.
inline constexpr auto kParameterFlags =
    std::to_array<std::pair<std::string_view, bool Parameter::*>>({
        {"table", &Parameter::isTable},
        {"hashed", &Parameter::isHashed},
        {"stays_dense", &Parameter::staysDense},
        {"frozen", &Parameter::frozen},
    });

} // namespace shardc::ir::text
