#pragma once

#include "ir/core/op_def.h"

/// The ops that must run before a step's gradients are sent or applied. A bad row then finds the
/// weights as the last step left them, and they can be saved.
namespace shardc::passes {

/// Whether a value in the data can make the op fail. An integer division fails on a zero.
inline bool mayRefuseRow(const ir::Program &program, const ir::Op &op) {
  return op.def->checksData ||
         (op.is("div") && program.typeOf(op.results.front()).dtype == ir::DType::I64);
}

} // namespace shardc::passes
