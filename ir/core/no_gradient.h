#pragma once

namespace shardc::ir {

class GradBuilder;

/// The gradient rule of an op whose result counts as a constant, whatever it is computed from.
void noGradient(GradBuilder &);

} // namespace shardc::ir
