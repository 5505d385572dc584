#pragma once

#include "ir/core/module.h"

/// The steps of the pass `simplify`, in their order.
namespace shardc::passes {

/// Replaces the spelled-out forms of layer norm, GELU and log-softmax by single ops, and special
/// cases of powers, lookups and matmuls by cheaper ops.
void recognizeIdioms(const ir::Module &module, ir::Program &program);

/// Lets each op work on its operands in the order that they have in memory, with the batch first,
/// so that transposes cancel or become flags of a matmul.
void sinkTransposes(const ir::Module &module, ir::Program &program);

/// For a backward pass: joins the gradients of a value's slices, and those of a weight's many uses.
/// A sum over the batch and other axes starts with the other axes, which can run on tiles.
void regroupSums(const ir::Module &module, ir::Program &program);

} // namespace shardc::passes
