#pragma once

#include "passes/distribute/lowering.h"

namespace shardc::passes {

/// Sums the gradients of replicated embedding tables over the trainers, in rank order, by
/// all-gathering their ids and rows. Maps each gradient to its total, which is still row-sparse.
ValueMap gatherRows(ir::Module &module, ir::Builder &b, const ValuesByParameter &gradients);

} // namespace shardc::passes
