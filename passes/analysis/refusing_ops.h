#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

/// The ops that must run before a step's gradients are sent or applied. A bad row then finds the
/// weights as the last step left them, and they can be saved.
namespace shardc::passes {

/// Whether a value in the data can make it fail. A gradient's op meets no value that its forward op
/// has not.
inline bool mayRefuseRow(const ir::Program &program, const ir::Op &op) {
  constexpr auto kChecking =
      std::to_array<ir::OpName>({"align_segments", "bce", "bce_with_logits", "distinct_ids",
                                 "lookup", "pick", "to_int", "softmax_cross_entropy"});
  return llvm::is_contained(kChecking, op.name()) ||
         (op.is("div") && program.typeOf(op.results.front()).dtype == ir::DType::I64);
}

} // namespace shardc::passes
