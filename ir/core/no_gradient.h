#pragma once

namespace shardc::ir {

class GradBuilder;

/// The gradient function of an op whose result counts as a constant.
void noGradient(GradBuilder &);

} // namespace shardc::ir
