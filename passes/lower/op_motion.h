#pragma once

#include "ir/core/op_def.h"

/// Which ops the lowering passes may move or drop.
namespace shardc::passes {

enum class Mobility : uint8_t {
  /// The op communicates, may end the run or keeps state, so it stays in its place.
  Fixed,
  /// The op updates parameters or sets a size. Only a pass that tracks who reads those may move it.
  Tracked,
  /// The op may change places with other free ops, as long as its operands come first.
  Free,
};

Mobility mobilityOf(const ir::Op &op);
inline bool isMovable(const ir::Op &op) { return mobilityOf(op) == Mobility::Free; }

/// Whether the op applies gradients or sends them to be applied. Every op that may refuse a row of
/// the data stays ahead of it, so that the weights can be saved after a refusal.
inline bool leadsToUpdate(const ir::Op &op) {
  return op.def->effect == ir::Effect::UpdatesParameters || op.def->sendsGradients;
}

/// Drops the candidates whose results are unused. Unused inputs stay, since in `staged` every rank
/// takes all inputs.
void dropUnused(ir::Program &program, bool (*isCandidate)(const ir::Op &));

} // namespace shardc::passes
