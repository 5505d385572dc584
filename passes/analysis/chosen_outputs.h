#pragma once

#include "ir/core/module.h"

namespace shardc::passes {

/// A copy of `forward` with only the named outputs, in that order. Throws, at `place`, for a name
/// that is no output.
ir::Program withOutputs(ir::Program forward, const ir::Strings &names, const std::string &place);

/// The name of an input that the sampler of negatives fills, if the program has one.
std::optional<std::string> findSampledInput(const ir::Program &program, const ir::Job &job);

} // namespace shardc::passes
