#pragma once

#include "ir/core/op_def.h"

#include <string_view>

namespace shardc::ir {

/// The op that a file names at `place`. Throws, with a suggestion, if there is none.
const OpDef &opNamed(std::string_view name, std::string_view place);

} // namespace shardc::ir
