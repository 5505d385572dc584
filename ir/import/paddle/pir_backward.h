#pragma once

#include "ir/import/paddle/pir_ops.h"

#include <set>

namespace shardc::ir::paddle::pir {

/// A program's backward part, which PIR does not mark. Ops are indices into `Graph::ops`.
struct Backward {
  /// The op that starts the loss's gradient.
  size_t seed = 0;
  Id loss = kAbsent;
  /// All ops of the backward part, with the seed.
  std::set<size_t> ops;
  /// For each op that carries a gradient through a forward op, that forward op.
  std::map<size_t, size_t> forwardOps;
  /// For each gradient or term of one, the forward value that it belongs to.
  std::map<Id, Id> primals;
};

/// Empty for a program without gradients. Throws unless the backward part is the forward part's
/// gradient. That check is left out if the loss needs an op with no twin, which stops the import.
std::optional<Backward> findBackward(const Graph &graph, const std::vector<Twin> &twins);

} // namespace shardc::ir::paddle::pir
