#pragma once

#include "ir/core/op_def.h"

#include <vector>

namespace shardc::ir {

/// Says which ops a GPU kernel can compute on the way, so that their results are never stored:
///
///   producer                    consumer
///   matmul                      the `add` of a bias
///   gather_rows, lookup, pick   pool_segments, or a short reduce_sum over whole rows
///   sum_rows, lookup_grad       the update of an embedding table
///
/// Views may lie between the two, no other op may read any value on the way, and none of the ops
/// may be in a `fuse_tiles`.
class ProducerChains {
public:
  ProducerChains(const Module &module, const Program &program);

  /// The indices of the producer of this operand and of the views after it, in order. Empty if the
  /// consumer cannot compute the operand.
  std::vector<size_t> chainInto(const Op &consumer, size_t operand) const;

private:
  bool absorbs(const Op &consumer, size_t operand, const Op &producer) const;

  const Module &module_;
  const Program &program_;
  std::vector<const Op *> definitions_;
  /// For each value, how often ops and outputs name it.
  std::vector<int> uses_;
  /// For each op.
  std::vector<bool> isInTiles_;
};

/// The operand whose elements a view gives. Null for any other op, and for a view that has several
/// operands on its own device.
const ValueId *viewedOperand(const Op &op);

} // namespace shardc::ir
