#pragma once

#include "ir/core/module.h"

namespace shardc::passes {

/// A copy of `forward` with only the named outputs, in that order. Throws, at `place`, for a name
/// that is no output.
ir::Program withOutputs(ir::Program forward, const ir::Strings &names, const std::string &place);

} // namespace shardc::passes
