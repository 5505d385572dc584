#pragma once

#include "ir/core/grad_builder.h"
#include "ir/core/op_def.h"

#include <vector>

/// Each file of this folder defines one family of ops.
namespace shardc::ir {

using OpDefs = std::vector<OpDef>;

OpDefs collectiveOps();
OpDefs communicationOps();
OpDefs copyOps();
OpDefs pacedCommunicationOps();
OpDefs pacingOps();
OpDefs deltaOps();
OpDefs dropoutOps();
OpDefs elementwiseOps();
OpDefs fusionOps();
OpDefs keyOps();
OpDefs lookupOps();
OpDefs lossOps();
OpDefs matmulOps();
OpDefs optimizerOps();
OpDefs pickOps();
OpDefs randomOps();
OpDefs rowwiseOps();
OpDefs segmentOps();
OpDefs shapeOps();
OpDefs stageOps();
OpDefs stateOps();
OpDefs trainingOps();

/// The `type` function of an op whose operands and result are all f32 of one shape.
Types sameFloatType(const OpView &op);
/// The `gradient` function of an op NAME for which an op NAME_grad takes the result, so that the
/// forward op can overwrite its operand.
void gradientFromResult(GradBuilder &b);
/// Whether an op that works along its first operand's last axis mixes examples.
bool lastAxisMixes(const OpView &op);
/// The `readsOnHost` of an op whose second operand holds its labels, indices or lengths.
inline bool isSecondOperand(size_t operand) { return operand == 1; }

} // namespace shardc::ir
