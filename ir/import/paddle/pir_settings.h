#pragma once

#include "ir/import/paddle/pir_file.h"

/// Settings that PIR and 2.x state in different ways. Each function mends the 2.x twin of an op
/// that has a first result.
namespace shardc::ir::paddle::pir {

/// A sparse embedding whose weight `is_distributed` stands for 2.x's sparse_embedding.
void markLookup(const Graph &graph, const Operation &op, Node &node);

void chooseTriangle(const Graph &graph, const Operation &op, Node &node);

/// 2.x keeps an assign_value's numbers under a name that depends on their dtype.
void nameValuesByType(const Graph &graph, const Operation &op, Node &node);

/// Paddle 3 cuts a truncated normal at `a` and `b`, and 2.x at two deviations.
void applyCutoffs(const Graph &graph, const Operation &op, Node &node);

} // namespace shardc::ir::paddle::pir
